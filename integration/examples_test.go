package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/rig"
)

// validate loads a Caddyfile as caddy validate does, which dials no provider.
func validate(w *world, file string) {
	cmd := rig.Command(w.TempDir(), "validate", "--adapter", "caddyfile", "--config", file)
	for _, name := range strings.Fields("TEAM OPENAI_API ANTHROPIC_API GROQ_API DEEPSEEK_API") {
		cmd.Env = append(cmd.Env, name+"_KEY=placeholder")
	}
	if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(output), "not formatted") {
		w.Errorf("%s: %v\n%s", file, err, output)
	}
}

func TestExamplesLoad(t *testing.T) {
	w := &world{T: t}
	files, _ := filepath.Glob("../examples/*.Caddyfile")
	w.equal("examples", len(files), 6)
	for _, file := range files {
		validate(w, file)
	}

	readme, err := os.ReadFile("../README.md")
	w.must(err)
	_, rest, _ := strings.Cut(string(readme), "```caddyfile\n")
	caddyfile, _, _ := strings.Cut(rest, "```")
	file := filepath.Join(t.TempDir(), "README.Caddyfile")
	w.must(os.WriteFile(file, []byte(caddyfile), 0o600))
	w.has(caddyfile, "combos {")
	validate(w, file)
}

// goTool runs the go command at the repository's root.
func (w *world) goTool(args ...string) string {
	cmd := exec.Command("go", args...)
	cmd.Dir = ".."
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestDemo(t *testing.T) {
	w := &world{T: t}
	output := w.goTool("run", "./examples/demo")
	w.has(output, "502 adapter_eof", "The steady provider answered in full.", "503 Service Unavailable",
		"x-omniroute-combo-terminal-reason: max_attempts_exceeded", `"attemptOrder"`)
	w.equal("it fits a screen", strings.Count(output, "\n") <= 35, true)
}

// TestOutsideStrategy builds a Caddy that has examples/strategy, a module of its
// own. A copy of our go.mod does what xcaddy would, without the network.
func TestOutsideStrategy(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	mod, err := os.ReadFile("../go.mod")
	w.must(err)
	sum, err := os.ReadFile("../go.sum")
	w.must(err)
	for name, text := range map[string]string{
		"go.mod": string(mod) + "require example.com/quickest v0.0.0\nreplace example.com/quickest => ./examples/strategy\n" +
			"replace github.com/caddycombo/caddy-combo v0.0.0 => ./\n",
		"go.sum": string(sum),
		"main.go": `package main
			import (
				caddycmd "github.com/caddyserver/caddy/v2/cmd"
				_ "github.com/caddyserver/caddy/v2/modules/standard"
				_ "github.com/caddycombo/caddy-combo"
				_ "example.com/quickest"
			)
			func main() { caddycmd.Main() }`,
	} {
		w.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	w.Binary = filepath.Join(dir, "caddy")
	w.goTool("build", "-modfile", filepath.Join(dir, "go.mod"), "-o", w.Binary, filepath.Join(dir, "main.go"))

	w.spawn("combo combo a/m b/m c/m {; strategy quickest; }", "")
	for range 3 {
		w.ask(chat, false)
	}
	w.equal("each unmeasured target gets its chance", w.Order(), "abc")
}

// TestARequestThroughTheBinary uses the xcaddy build that COMBO_XCADDY names,
// or else this program.
func TestARequestThroughTheBinary(t *testing.T) {
	w := newWorld(t)
	w.Binary = os.Getenv("COMBO_XCADDY")
	w.spawn(pair, "")
	w.reply(down, "a")
	w.equal("answer", chat.Read(true, w.ask(chat, true).body), "{answer from b true []}")
}
