package s3test

import "syscall"

// diesWithParent stops MinIO when a test times out or panics, and runs no cleanup.
func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
