package caddyfile

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// manyMistakes has one mistake on each line that is marked, and no others.
const manyMistakes = `{
	combos {
		handover soon # wrong
		provider shared ftp://a.test # wrong
		client_key {env.KEY} {
			name alice
			budget 5 day
			budget 5 year # wrong
			rate_limit ten requests # wrong
			expires tomorrow # wrong
		}
		team sales {
			budgit 1 day # wrong
		}
	}
}
http://one.test {
	combos {
		max_body lots # wrong
		base_path v1 # wrong
		provider a http://a.test/v1 {
			key one two # wrong
			vendor acme # wrong
			protocol grpc # wrong
			model m {
				lacks ears # wrong
			}
		}
		combo x a/m shared/m {
			retries -1 # wrong
			hold all # wrong
			target nobody/m # wrong
			target combo:none # wrong
			target a/m {
				weight 2 # wrong
				set model "other" # wrong
			}
		}
		combo y {
			strategy luck # wrong
			target a/m {
				weight 2
			}
		}
	}
}
http://two.test {
	handle /api/* {
		combos /api/v1/* {
			provider shared next # wrong
			combo z a/m # wrong
			combo loop combo:loop # wrong
			timeout 1s
			timeout 2s # wrong
		}
	}
}
`

// blamedLines returns the last line that each of an error's mistakes names.
func blamedLines(report string) []int {
	var lines []int
	for _, match := range regexp.MustCompile(`(?m)Caddyfile:(\d+)$`).FindAllStringSubmatch(report, -1) {
		line, _ := strconv.Atoi(match[1])
		lines = append(lines, line)
	}
	return lines
}

// inFolderWith runs the test in a folder that holds a file named Caddyfile.
func inFolderWith(t *testing.T, text string) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("Caddyfile", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEveryMistakeIsReportedOnceInLineOrder(t *testing.T) {
	var want []int
	for i, line := range strings.Split(manyMistakes, "\n") {
		if strings.HasSuffix(line, "# wrong") {
			want = append(want, i+1)
		}
	}
	inFolderWith(t, manyMistakes)
	report := adapt(t, manyMistakes)
	if got := blamedLines(report); !slices.Equal(got, want) {
		t.Errorf("got lines %v, want %v:\n%s", got, want, report)
	}
	if strings.Contains(report, `"two"`) {
		t.Errorf("a key is quoted:\n%s", report)
	}
}

func TestAnotherFileOfTheSameNameIsNotReported(t *testing.T) {
	inFolderWith(t, manyMistakes)
	report := adapt(t, ":80 {\ncombos {\nallow_anonymous\ncombo x a/m\ncombo y b/m\n}\n}\n")
	if got := blamedLines(report); !slices.Equal(got, []int{4, 5}) {
		t.Errorf("got lines %v:\n%s", got, report)
	}
}

func TestMistakesOfImportedSitesAreReportedTogether(t *testing.T) {
	sites := t.TempDir()
	root := "import " + filepath.Join(sites, "*.site") + "\n"
	inFolderWith(t, root)
	for _, site := range []string{"one", "two"} {
		text := "http://" + site + ".test {\ncombos {\nallow_anonymous\ncombo x a/m\n}\n}\n"
		if err := os.WriteFile(filepath.Join(sites, site+".site"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	report := adapt(t, root)
	if !strings.Contains(report, "one.site:4") || !strings.Contains(report, "two.site:4") {
		t.Errorf("got %s", report)
	}
}
