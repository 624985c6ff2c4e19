// Package runtime gives the generated bindings their memory and resource handles.
package runtime

import (
	"runtime"
	"unsafe"
)

// Allocate returns pinned memory for a value on its way to the host. Whole words suit every WIT alignment.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	words := unsafe.SliceData(make([]uint64, (size+7)/8))
	pinner.Pin(words)
	return unsafe.Pointer(words)
}

// What the host writes lies outside Go's heap, for two reasons. The WASI adapter asks for memory before that heap
// exists. And the collector reads clocks, whereas a component may call no import while it allocates for the host.
var (
	block          unsafe.Pointer
	used, capacity uintptr
)

const smallestBlock = 256 << 10

//go:linkname extendMemory runtime.sbrk
func extendMemory(size uintptr) unsafe.Pointer

//go:wasmexport cabi_realloc
func allocateForHost(old unsafe.Pointer, oldSize, align, size uintptr) unsafe.Pointer {
	start := (used + align - 1) / align * align
	// The last byte stays unused, so that even an empty value points into the block.
	if start+size >= capacity {
		start, capacity = 0, max(size+1, smallestBlock)
		if block = extendMemory(capacity); block == nil {
			panic("out of memory")
		}
	}
	used = start + size
	fresh := unsafe.Add(block, start)
	copy(unsafe.Slice((*byte)(fresh), size), unsafe.Slice((*byte)(old), oldSize))
	return fresh
}

// Recycle lets the host write over bytes that it gave, if they are the last that it gave.
func Recycle(bytes []byte) {
	size := uintptr(len(bytes))
	if size <= used && unsafe.Pointer(unsafe.SliceData(bytes)) == unsafe.Add(block, used-size) {
		used -= size
	}
}

// Unpin is called once an export's arguments are read. They are outside the heap, so none of them is pinned.
func Unpin() {}
