package runtime

// Handle is the host's number for a resource. Zero means that it was dropped or given away.
type Handle int32

func MakeHandle(number int32) *Handle { return (*Handle)(&number) }

func (h *Handle) Set(number int32) { *h = Handle(number) }

// Use returns the number, to lend the resource.
func (h *Handle) Use() int32 {
	if *h == 0 {
		panic("the resource was already dropped")
	}
	return int32(*h)
}

// Take returns the number and forgets it, to give the resource away.
func (h *Handle) Take() int32 {
	defer h.Set(0)
	return h.Use()
}

// TakeOrNil is like Take, but returns zero if the resource is gone.
func (h *Handle) TakeOrNil() int32 {
	defer h.Set(0)
	return int32(*h)
}
