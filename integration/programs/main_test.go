package programs

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/rig"
)

func TestMain(m *testing.M) {
	rig.Main()
	m.Run()
}

// isolatedProgram has the program's path, in a test that isolated has run again.
const isolatedProgram = "COMBO_ISOLATED_PROGRAM"

// unshare runs a command with only loopback. All that it starts ends with it.
var unshare = []string{"--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}

// isolated runs a top-level test again in a namespace, with a scratch home and
// no environment but PATH, and there calls test with the program's path.
//
// Its skips ignore COMBO_NO_SKIP, since CI installs none of these programs.
func isolated(t *testing.T, name, variable string, test func(program string)) {
	if program := os.Getenv(isolatedProgram); program != "" {
		interfaces, err := net.Interfaces()
		if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
			t.Fatalf("there is more here than loopback: %v %v", interfaces, err)
		}
		t.Log(strings.TrimSpace(run(t, nil, program, "--version")))
		test(program)
		return
	}

	program, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	if err != nil && os.Getenv(variable) == "" {
		t.Skipf("%s is not on PATH, and %s does not name it", name, variable)
	} else if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		t.Skipf("there is no network namespace to run %s in: %v %s", name, err, output)
	}
	self, err := os.Executable()
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		t.Fatal(err)
	}

	cmd := exec.CommandContext(t.Context(), "unshare", append(unshare, self, "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), isolatedProgram + "=" + program}
	output, err := cmd.CombinedOutput()
	t.Logf("\n%s", output)
	if err != nil {
		t.Fatal(err)
	}
}

// run returns the output of a program, given more environment. It must succeed.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), env...), time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", filepath.Base(program), err, output[max(0, len(output)-1000):])
	}
	return string(output)
}
