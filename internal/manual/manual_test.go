// Package manual_test holds the Markdown pages to the code: their programs build, their
// configs load, and their links lead somewhere.
package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/worker"
)

const root = "../.."

var (
	readmes = []string{"README.md", "README.zh-CN.md"}

	fenced     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	topField   = regexp.MustCompile(`(?m)^(\w+):`)
	variable   = regexp.MustCompile(`\$\{(\w+)\}`)
	comment    = regexp.MustCompile(`(?m)(^|\s+)(//|#) .*$`)
)

// pages returns the Markdown files at the root and one level down, relative to the root.
func pages(t *testing.T) []string {
	t.Helper()
	var all []string
	for _, pattern := range []string{"*.md", "*/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			all = append(all, strings.TrimPrefix(filepath.ToSlash(path), root+"/"))
		}
	}
	return all
}

func read(t *testing.T, page string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, page))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func blocks(t *testing.T, page, language string) (code []string) {
	t.Helper()
	for _, match := range fenced.FindAllStringSubmatch(read(t, page), -1) {
		if match[1] == language {
			code = append(code, match[2])
		}
	}
	return code
}

func TestTheProgramInEachReadmeRuns(t *testing.T) {
	for _, page := range readmes {
		t.Run(page, func(t *testing.T) {
			source := proctest.File(t, "main.go", blocks(t, page, "go")[0])
			program := source + ".exe"
			if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, source).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			p := proctest.Start(t, exec.CommandContext(t.Context(), program))
			p.Await(`(?s)(sent to 138\d{8}.*){10}`)
			p.Signal(os.Interrupt)
			if code := p.Wait(); code != 0 {
				t.Errorf("exit code %d: %s", code, p.Stderr())
			}
		})
	}
}

func TestTheReadmesDifferOnlyInWords(t *testing.T) {
	for _, language := range []string{"sh", "yaml", "go"} {
		code := func(page string) string {
			return comment.ReplaceAllString(strings.Join(blocks(t, page, language), "\n"), "")
		}
		if english, chinese := code(readmes[0]), code(readmes[1]); english != chinese {
			t.Errorf("the %s code differs:\n%s\n%s", language, english, chinese)
		}
	}
}

func TestTheReadmesListEveryPage(t *testing.T) {
	for _, readme := range readmes {
		text := read(t, readme)
		for _, page := range pages(t) {
			if strings.HasPrefix(page, "docs/") && !strings.Contains(text, "]("+page+") |") {
				t.Errorf("%s: add %s to the table", readme, page)
			}
		}
	}
}

func TestConfigsLoad(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range blocks(t, page, "yaml") {
			file, ours := wholeConfig(block)
			if !ours {
				continue
			}
			t.Run(page, func(t *testing.T) {
				for _, match := range variable.FindAllStringSubmatch(block, -1) {
					value := "value-of-" + match[1]
					if strings.HasSuffix(match[1], "URL") {
						value = "http://127.0.0.1:9000/"
					}
					t.Setenv(match[1], value)
				}
				if _, err := config.Load(proctest.File(t, "sluice.yaml", file)); err != nil {
					t.Errorf("%v\n%s", err, file)
				}
			})
		}
	}
}

// wholeConfig makes a file of a config, or of some of its top-level fields or a queue's.
// It reports false for another program's YAML.
func wholeConfig(block string) (file string, ours bool) {
	var fields []string
	for _, match := range topField.FindAllStringSubmatch(block, -1) {
		fields = append(fields, match[1])
	}
	has := func(of reflect.Type) bool {
		return slices.ContainsFunc(reflect.VisibleFields(of), func(f reflect.StructField) bool {
			return slices.Contains(fields, f.Tag.Get("mapstructure"))
		})
	}
	const aQueue = "queues:\n  - name: example\n"
	switch {
	case slices.Contains(fields, "queues"):
		return block, true
	case slices.Contains(fields, "handler") || has(reflect.TypeFor[worker.Queue]()):
		if !slices.Contains(fields, "limits") {
			block += "limits: [{name: phone, window: 1/m, per: phone}]\n" // for a handler to name as its recipient
		}
		return aQueue + "    " + strings.ReplaceAll(block, "\n", "\n    "), true
	default:
		return block + aQueue, has(reflect.TypeFor[config.Config]()) || has(reflect.TypeFor[worker.Config]())
	}
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, page := range pages(t) {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			path, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page, match[1])
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
		names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
