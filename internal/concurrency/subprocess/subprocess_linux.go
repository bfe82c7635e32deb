package subprocess

import "syscall"

func signalOnOrphan(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }
