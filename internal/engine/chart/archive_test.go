package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/chartfile"
)

func TestArchivesThatAreRefused(t *testing.T) {
	for want, header := range map[string]tar.Header{
		`"shop/../x": the path has ..`:      {Name: "shop/../x"},
		`"shop/a/../b": the path has ..`:    {Name: "shop/a/../b"},
		`"shop\\..\\x": the path has ..`:    {Name: `shop\..\x`},
		`"/shop/x": the path is absolute`:   {Name: "/shop/x"},
		`"c:/shop": the path is absolute`:   {Name: "c:/shop"},
		`"shop/soft": it is a link`:         {Name: "shop/soft", Typeflag: tar.TypeSymlink, Linkname: "values.yaml"},
		`"shop/hard": it is a link`:         {Name: "shop/hard", Typeflag: tar.TypeLink, Linkname: "shop/values.yaml"},
		`"shop/pipe": it is no regular`:     {Name: "shop/pipe", Typeflag: tar.TypeFifo},
		`"shop/huge": it expands to more t`: {Name: "shop/huge", Size: 1 << 40},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t, nil)
			var packed bytes.Buffer
			zipped := gzip.NewWriter(&packed)
			s.Expect(tar.NewWriter(zipped).WriteHeader(&header)).To(Succeed())
			s.Expect(zipped.Close()).To(Succeed())

			s.request.Release.Archive = packed.Bytes()
			s.Expect(s.failure()).To(MatchError(ContainSubstring(want)))
			s.chart(files{"charts/db/charts/inner.tgz": packed.String()})
			s.Expect(s.failure()).To(MatchError(ContainSubstring(`inner.tgz": ` + want)))
		})
	}
}

func TestArchivesAreBoundedTogether(t *testing.T) {
	large := string(chartfile.Archive(files{"zeros": strings.Repeat("0", 33<<20)}))
	s := newSite(t, files{"charts/a.tgz": large, "charts/b.tgz": large})
	s.Expect(s.failure()).To(MatchError(ContainSubstring("expands to more than 64 MiB")))

	nested := files{}
	for range 10 {
		nested = files{"charts/a.tgz": string(chartfile.Archive(nested))}
	}
	s.Expect(s.chart(nested).failure()).To(MatchError(ContainSubstring("nested more than 10 deep")))

	s.request.Release.Archive = []byte("name: shop, and no archive")
	s.Expect(s.failure()).To(MatchError(ContainSubstring("no .tgz file")))
}
