//go:build linux || darwin

package ledger

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// fillDisk makes writes past a file's first two pages fail, until free is called.
func fillDisk(t *testing.T) (free func()) {
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(2 * os.Getpagesize()), Max: before.Max}))
	free = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	t.Cleanup(free)
	return free
}

func TestAFullDiskLosesNothing(t *testing.T) {
	if os.Getenv("COMBO_FULL_DISK") == "" { // the limit would hit go test's own files
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "COMBO_FULL_DISK=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "ledger.db")
		wait := func() {
			time.Sleep(5 * time.Second)
			synctest.Wait()
		}
		free := fillDisk(t)
		l, logged, stop := start(path)
		spend(l, "alice", "a/m", 1e9)
		wait()
		free()
		wait()

		fillDisk(t)
		spend(l, "alice", "a/m", 2e9)
		wait()
		free()
		equal(t, "the totals meanwhile", usage(t, l, ""), "alice {2 22 14 3}")
		must(t, os.WriteFile(path+".copy", read(t, path), 0o600))
		wait()
		stop()
		equal(t, "the log", logged(), "ledger cannot be opened, ledger is back, ledger cannot be written, ledger is back")

		for file, want := range map[string]string{path + ".copy": "alice {1 11 7 1}", path: "alice {2 22 14 3}"} {
			l, _, stop := start(file)
			equal(t, file, usage(t, l, ""), want)
			stop()
		}
	})
}
