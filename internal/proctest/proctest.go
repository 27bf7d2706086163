// Package proctest runs real processes in tests, and makes sure that none
// outlives its test.
package proctest

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is long, as it only decides how soon a broken test fails.
const Patience = 30 * time.Second

// Process is a running or finished child process.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr Buffer
	done           chan struct{}
}

// Start starts cmd and records its output. The process is killed when the test
// ends and, on Linux, when the test binary dies.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// To the kernel the parent is this thread, so it must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Process.Wait reports the exit code
		}
	}()
	if err := <-started; err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Stdout returns what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Done is closed once the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends the process a signal.
func (p *Process) Signal(sig os.Signal) {
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Errorf("send %v to %s: %v", sig, p.cmd.Path, err)
	}
}

// Kill ends the process, if it is running, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited already
	<-p.done
}

// Wait waits for the process to exit and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v:\n%s%s", p.cmd.Path, Patience, p.Stdout(), p.Stderr())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Await waits until the process's output, on either stream, matches a regular
// expression, and returns the match and its groups.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	timeout := time.After(Patience)
	for last := false; ; {
		output := p.Stdout() + p.Stderr()
		if match := re.FindStringSubmatch(output); match != nil {
			return match
		}
		if last {
			p.t.Fatalf("%s did not print %q:\n%s", p.cmd.Path, pattern, output)
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-p.done:
			last = true
		case <-timeout:
			last = true
		}
	}
}

// FreeAddr returns a loopback host:port on which nothing listens.
func FreeAddr(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// A Buffer can be read while a process or a logger writes to it.
type Buffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
