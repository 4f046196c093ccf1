package pktline

// ParseFirst returns the size and payload of the packet that data begins with. The size is zero if
// data holds only part of a packet. The fuzz test compares Reader with it.
func ParseFirst(data []byte) (size int, payload []byte, err error) {
	if len(data) < headerSize {
		return 0, nil, nil
	}
	_, size, err = parseHeader(data[:headerSize])
	if err != nil || size > len(data) {
		return 0, nil, err
	}
	return size, data[headerSize:size], nil
}
