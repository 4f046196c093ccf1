//go:build !linux

package stock

func limitMemory(int, uint64) {}
