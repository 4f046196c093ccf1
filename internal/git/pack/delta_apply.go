package pack

// DeltaResultSize returns the size that a delta declares for its result. ApplyDelta never builds more.
func DeltaResultSize(data []byte) (int64, error) {
	d, err := parseDelta(data)
	return d.resultSize, err
}

// ApplyDelta builds the result of a delta that is not in a pack, such as that of a binary patch.
func ApplyDelta(base, data []byte) ([]byte, error) {
	d, err := parseDelta(data)
	if err != nil {
		return nil, err
	}
	return d.apply(base)
}
