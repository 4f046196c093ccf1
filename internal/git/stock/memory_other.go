//go:build !linux

package stock

func limitMemory(int, int64) {}
