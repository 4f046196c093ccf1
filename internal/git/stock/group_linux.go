package stock

import "syscall"

// ownGroup also ends git if the server is killed. The signal follows the thread
// that started git, and no thread of ours ends early, since none is locked.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
