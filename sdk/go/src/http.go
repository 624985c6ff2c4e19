package agentyard

import (
	"io"
	"io/fs"

	http "agentyard/bindings/agentyard_agent_http"
	"go.bytecodealliance.org/pkg/wit/runtime"
	"go.bytecodealliance.org/pkg/wit/types"
)

// Response is the answer to a request. Read it for the body, as that arrives, and then close it.
type Response struct {
	Status int
	// Header has its names in lower case.
	Header map[string][]string

	call  *http.Call
	piece []byte
	read  int
}

// Fetch sends a request through the host and waits for the status and headers. It follows no redirect.
func Fetch(method, url string, header map[string]string, body []byte) (*Response, error) {
	request := http.Request{Method: valid(method), Url: valid(url), Body: body}
	for name, value := range header {
		request.Headers = append(request.Headers, types.Tuple2[string, string]{F0: valid(name), F1: valid(value)})
	}
	call := http.Send(request)
	head, err := unpack(http.Response(call))
	if err != nil {
		call.Drop()
		return nil, err
	}
	response := &Response{Status: int(head.Status), Header: map[string][]string{}, call: call}
	for _, field := range head.Headers {
		response.Header[field.F0] = append(response.Header[field.F0], field.F1)
	}
	return response, nil
}

// Get fetches a URL and reads the whole body.
func Get(url string) (status int, body []byte, err error) {
	response, err := Fetch("GET", url, nil, nil)
	if err != nil {
		return 0, nil, err
	}
	defer response.Close()
	body, err = io.ReadAll(response)
	return response.Status, body, err
}

// Read implements io.Reader.
func (r *Response) Read(into []byte) (int, error) {
	if r.call == nil {
		return 0, fs.ErrClosed
	}
	for r.read == len(r.piece) {
		runtime.Recycle(r.piece)
		r.piece, r.read = nil, 0
		next, err := unpack(r.call.Read())
		if err != nil {
			return 0, err
		}
		if next.Tag() == types.OptionNone {
			return 0, io.EOF
		}
		r.piece = next.Some()
	}
	count := copy(into, r.piece[r.read:])
	r.read += count
	return count, nil
}

// Close cancels what is left of the request.
func (r *Response) Close() error {
	if r.call != nil {
		r.call.Drop()
		r.call = nil
	}
	return nil
}

func (r *Response) awaited() *http.Call {
	if r.read < len(r.piece) {
		return nil
	}
	return r.call
}
