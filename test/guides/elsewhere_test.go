package guides_test

import (
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
)

// onlyParse makes each program parse its flags, which fails on an unknown one, and do nothing else.
// The suite has neither flux nor gh, so their flags go unchecked.
const onlyParse = `export KUBECONFIG=/dev/null
for program in kubectl kubectl-bespoke helm; do
  eval "$program() { cat; command $program \"\$@\" --help; } >/dev/null"
done
flux() { :; }
gh() { :; }`

// checkFlags checks commands that can't run on the fleet: their syntax, their flags, and the examples that they name.
func (s *scene) checkFlags(commands string) {
	GinkgoHelper()
	reader := openShell(s.script)
	reader.expect(onlyParse, 0)
	reader.expect("mkdir -p unrun/folder && ln -sfn ../../examples unrun/folder/examples && cd unrun/folder", 0)
	Expect(reader.expect("(\nset -e\n"+commands+")", 0)).To(BeEmpty())
	for _, path := range regexp.MustCompile(`examples/\S+`).FindAllString(commands, -1) {
		Expect(filepath.Join(root, path)).To(BeAnExistingFile())
	}
}

func (s *scene) exampleSpecs() {
	It("has a workflow whose steps use real flags", func() {
		var workflow struct {
			Jobs map[string]struct{ Steps []struct{ Run string } }
		}
		text := must.Get(os.ReadFile(filepath.Join(root, "examples/guides/git/.github/workflows/diff.yaml")))
		Expect(yaml.Unmarshal(text, &workflow)).To(Succeed())
		var commands string
		for _, step := range workflow.Jobs["diff"].Steps {
			commands += step.Run
		}
		Expect(commands).To(ContainSubstring("kubectl-bespoke diff"))
		s.checkFlags(commands)
	})

	It("has an Argo CD Application for the folder that the guide commits", func() {
		var application struct {
			Spec struct{ Source struct{ Path string } }
		}
		Expect(yaml.Unmarshal(must.Get(os.ReadFile(filepath.Join(root, "examples/gitops/argocd-application.yaml"))), &application)).To(Succeed())
		Expect(filepath.Join(root, "examples/guides/git", application.Spec.Source.Path, "blog.yaml")).To(BeAnExistingFile())
	})
}
