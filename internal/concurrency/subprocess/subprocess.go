// Package subprocess starts processes that do not outlive this one.
package subprocess

import (
	"os/exec"
	"runtime"
	"syscall"
)

// Start calls start, which must start cmd, so that on Linux the kernel sends
// cmd the signal when this process dies. Call release once cmd has exited.
func Start(cmd *exec.Cmd, onOrphan syscall.Signal, start func() error) (release func(), err error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a group of its own, Ctrl-C reaches only the parent, which then
	// stops its children in order.
	cmd.SysProcAttr.Setpgid = true
	signalOnOrphan(cmd.SysProcAttr, onOrphan)

	started, released := make(chan error), make(chan struct{})
	go func() {
		// The kernel watches the thread that forked, not the process, so
		// that thread must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- start()
		<-released
	}()
	if err := <-started; err != nil {
		close(released)
		return nil, err
	}
	return func() { close(released) }, nil
}
