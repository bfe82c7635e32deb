package node

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type container struct {
	corev1.Container
	pod     *pod
	init    bool
	status  corev1.ContainerStatus
	sandbox atomic.Pointer[sandbox]
}

func newContainer(p *pod, spec corev1.Container, init bool) *container {
	return &container{Container: spec, pod: p, init: init, status: corev1.ContainerStatus{
		Name: spec.Name, Image: spec.Image, Started: new(false), State: waiting("ContainerCreating", ""),
	}}
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (c *container) update(change func(*corev1.ContainerStatus)) {
	c.pod.mu.Lock()
	defer c.pod.mu.Unlock()
	change(&c.status)
	c.pod.wake()
}

// supervise runs the container as often as the restart policy says, and reports whether it succeeded.
func (c *container) supervise(ctx context.Context) bool {
	for pause := time.Duration(0); ; pause = backoff {
		select {
		case <-ctx.Done():
		case <-c.pod.stopping:
		case <-time.After(pause):
		}
		if c.stopping(ctx) {
			return false
		}
		s, reason, err := c.start(ctx)
		if err != nil {
			c.update(func(st *corev1.ContainerStatus) { st.State = waiting(reason, err.Error()) })
			continue
		}
		end := c.attend(ctx, s)
		ok, policy := end.ExitCode == 0, c.pod.Spec.RestartPolicy
		last := c.stopping(ctx) || policy == corev1.RestartPolicyNever || ok && (c.init || policy == corev1.RestartPolicyOnFailure)
		c.update(func(st *corev1.ContainerStatus) {
			st.State, st.Ready, st.Started = corev1.ContainerState{Terminated: end}, c.init && ok, new(false)
			if !last {
				st.LastTerminationState, st.State = st.State, waiting("CrashLoopBackOff", "")
			}
		})
		if last {
			return ok
		}
	}
}

func (c *container) stopping(ctx context.Context) bool {
	select {
	case <-c.pod.stopping:
		return true
	default:
		return ctx.Err() != nil
	}
}

// start returns a kubelet's reason for waiting along with any error.
func (c *container) start(ctx context.Context) (s *sandbox, reason string, err error) {
	if p := c.ReadinessProbe; c.RestartPolicy != nil || p != nil && p.HTTPGet == nil && p.TCPSocket == nil {
		return nil, "CreateContainerConfigError", errors.New("the stand-in node has no restartPolicy for a container, and no exec or gRPC probes")
	}
	if err := c.pod.writeVolumes(ctx); err != nil {
		return nil, "ContainerCreating", err
	}
	img, err := c.pod.node.images.pull(ctx, c.Image)
	if err != nil {
		return nil, "ErrImagePull", err
	}
	env, envErr := c.environment(ctx)
	args, argsErr := c.sandboxArgs(img)
	if err := errors.Join(envErr, argsErr); err != nil {
		return nil, "CreateContainerConfigError", err
	}
	s, err = c.startSandbox(append(args, c.commandLine(img, env)...), env.over(img))
	return s, "RunContainerError", err
}

// attend follows one run of the container to its end.
func (c *container) attend(ctx context.Context, s *sandbox) *corev1.ContainerStateTerminated {
	c.sandbox.Store(s)
	defer c.sandbox.Store(nil)
	defer context.AfterFunc(ctx, s.kill)()
	started := metav1.Now()
	c.update(func(st *corev1.ContainerStatus) {
		if st.LastTerminationState.Terminated != nil {
			st.RestartCount++
		}
		st.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
		st.Started, st.Ready = new(true), !c.init && c.ReadinessProbe == nil
	})
	probing, stopProbing := context.WithCancel(ctx)
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		c.watchReadiness(probing)
	}()
	select {
	case <-s.exited:
	case <-c.pod.stopping:
		s.terminate()
	}
	stopProbing()
	<-probed

	end := &corev1.ContainerStateTerminated{ExitCode: s.code, Reason: "Completed", StartedAt: started, FinishedAt: metav1.Now()}
	if s.code != 0 {
		end.Reason = "Error"
	}
	return end
}
