package plugin

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bespoke-agent/bespoke/internal/console"
)

// meterInterval is also how long a transfer may take without being shown.
const meterInterval = 500 * time.Millisecond

// watch shows a transfer's progress on a terminal.
func (p *printer) watch(title string) (progress func(done, total int64), end func()) {
	title, _, _ = strings.Cut(console.Plain(title), "@sha256:")
	return p.meter(func(done, total int64, columns int) string { return meterLine(title, done, total, columns) })
}

// meter keeps a line of progress on a terminal until end is called.
func (p *printer) meter(line func(done, total int64, columns int) string) (progress func(done, total int64), end func()) {
	if !isTerminal(p.ErrOut) {
		return func(int64, int64) {}, func() {}
	}
	var done, total atomic.Int64
	var drawing sync.WaitGroup
	stop := make(chan struct{})
	drawing.Go(func() {
		const erase = "\r\x1b[K"
		ticker := time.NewTicker(meterInterval)
		defer ticker.Stop()
		for drawn := false; ; drawn = true {
			select {
			case <-ticker.C:
				fmt.Fprint(p.ErrOut, erase+line(done.Load(), total.Load(), console.Width(p.ErrOut)))
			case <-stop:
				if drawn {
					fmt.Fprint(p.ErrOut, erase)
				}
				return
			}
		}
	})
	progress = func(nowDone, nowTotal int64) {
		done.Store(nowDone)
		total.Store(nowTotal)
	}
	return progress, func() {
		close(stop)
		drawing.Wait()
	}
}

// meterLine shortens the title, since a line that wraps can't be drawn again.
func meterLine(title string, done, total int64, columns int) string {
	amount := ": waiting for the registry"
	if total > 0 {
		amount = fmt.Sprintf(": %d%% of %.1f MiB", done*100/total, float64(total)/(1<<20))
	}
	if columns == 0 {
		return title + amount
	}
	return fmt.Sprintf("%.*s%s", max(columns-1-len(amount), 0), title, amount)
}
