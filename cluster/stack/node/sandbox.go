package node

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/subprocess"
)

// A sandbox is one run of a container. Its process is PID 1 of a namespace,
// so all that it started ends with it.
type sandbox struct {
	process *os.Process
	exited  chan struct{}
	code    int32
}

// sandboxArgs are bubblewrap's arguments, up to the command.
func (c *container) sandboxArgs(img *image) ([]string, error) {
	own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	shared := cmp.Or(c.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	uid, gid, _ := strings.Cut(img.User, ":")
	uid, gid = id(cmp.Or(own.RunAsUser, shared.RunAsUser), uid), id(cmp.Or(own.RunAsGroup, shared.RunAsGroup), gid)
	if strings.Trim(uid+gid, "0123456789") != "" {
		return nil, fmt.Errorf("the stand-in node needs a numeric user, and the image has %q", img.User)
	}
	if uid == "0" && *cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot, new(false)) {
		return nil, errors.New("runAsNonRoot is set, and the container would run as root")
	}
	args := []string{
		"--unshare-user", "--uid", uid, "--gid", gid, "--cap-drop", "ALL", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--info-fd", "3",
		// The overlay takes mount points and writes, so pods can share the unpacked image.
		"--overlay-src", img.root, "--tmp-overlay", "/", "--dev", "/dev", "--proc", "/proc",
		"--ro-bind", filepath.Join(c.pod.dir, "hosts"), "/etc/hosts",
	}
	dir := cmp.Or(c.WorkingDir, img.WorkingDir, "/")
	args = append(args, "--dir", dir, "--chdir", dir)

	// Outer mounts come first, and turn read-only once the inner ones are in place.
	var seal []string
	for _, m := range slices.SortedFunc(slices.Values(c.VolumeMounts), func(a, b corev1.VolumeMount) int { return cmp.Compare(a.MountPath, b.MountPath) }) {
		args = append(args, "--bind", filepath.Join(c.pod.volumePath(m.Name), m.SubPath), m.MountPath)
		if m.ReadOnly || !slices.ContainsFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name && v.EmptyDir != nil }) {
			seal = append(seal, "--remount-ro", m.MountPath)
		}
	}
	if *cmp.Or(own.ReadOnlyRootFilesystem, new(false)) {
		seal = append(seal, "--remount-ro", "/")
	}
	return slices.Concat(args, seal, []string{"--"}), nil
}

func id(fromPod *int64, fromImage string) string {
	switch {
	case fromPod != nil:
		return strconv.FormatInt(*fromPod, 10)
	case fromImage == "" || fromImage == "root":
		return "0"
	}
	return fromImage
}

func (c *container) startSandbox(args, env []string) (*sandbox, error) {
	log, err := os.OpenFile(c.pod.node.logPath(c.pod.Namespace, c.pod.Name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	info, infoWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer info.Close()

	cmd := exec.Command(c.pod.node.bwrap, args...) //nolint:noctx // Signals go to the container's process, not to bubblewrap.
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = env, log, log, []*os.File{infoWriter}
	release, err := subprocess.Start(cmd, syscall.SIGKILL, cmd.Start)
	_ = infoWriter.Close() // Or the read below would outlast a bubblewrap that fails.
	if err != nil {
		return nil, err
	}
	s := &sandbox{exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()                              // The exit code has the result.
		s.code = int32(cmd.ProcessState.ExitCode()) //nolint:gosec // An exit code is small.
		release()
		close(s.exited)
	}()
	var started struct {
		PID int `json:"child-pid"`
	}
	if err = json.NewDecoder(info).Decode(&started); err == nil {
		s.process, err = os.FindProcess(started.PID)
	}
	if err != nil {
		_ = cmd.Process.Kill() // It has most likely ended.
		<-s.exited
		return nil, fmt.Errorf("bubblewrap started nothing; see the pod's log: %w", err)
	}
	return s, nil
}

// kill ends the process without warning, and waits.
func (s *sandbox) kill() {
	_ = s.process.Kill() // It may have ended.
	<-s.exited
}

// terminate asks the process to end, and waits.
func (s *sandbox) terminate() {
	// The kernel drops a signal that PID 1 does not handle, and one that has just started handles none.
	for !s.handles(syscall.SIGTERM) {
		select {
		case <-s.exited:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
	_ = s.process.Signal(syscall.SIGTERM) // It may have ended.
	<-s.exited
}

func (s *sandbox) handles(sig syscall.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	_, rest, _ := strings.Cut(string(status), "SigCgt:")
	var mask uint64
	_, err := fmt.Sscanf(rest, "%x", &mask)
	return err != nil || mask&(1<<(sig-1)) != 0
}
