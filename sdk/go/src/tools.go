package agentyard

import (
	"encoding/json"
	"strings"

	calls "agentyard/bindings/agentyard_agent_calls"
	tools "agentyard/bindings/agentyard_agent_tools"
)

// Tool is one on an MCP server, as the grant's [[tools]] name it.
type Tool struct {
	Name, Description string
	InputSchema       json.RawMessage
}

// ToolResult is MCP's.
type ToolResult struct {
	Content []ToolContent
	// StructuredContent is JSON's null if the tool gave none.
	StructuredContent json.RawMessage
	// IsError means that the tool ran, and reports a failure of its own.
	IsError bool
}

// ToolContent is one block of a result. Its Type says which fields are set.
type ToolContent struct {
	Type, Text, MimeType, URI string
	// Data is an image or a sound, in base64.
	Data     string
	Resource json.RawMessage
}

// Text returns the text blocks, one to a line.
func (r ToolResult) Text() string {
	var lines []string
	for _, block := range r.Content {
		if block.Type == "text" {
			lines = append(lines, block.Text)
		}
	}
	return strings.Join(lines, "\n")
}

// ListTools returns the granted tools.
func ListTools() ([]Tool, error) {
	call := tools.List()
	defer call.Drop()
	return readJSON[[]Tool](call)
}

// ModelTools makes the Tools of a ChatRequest.
func ModelTools(list []Tool) (described []ModelTool) {
	for _, tool := range list {
		function := map[string]any{"name": tool.Name, "description": tool.Description, "parameters": tool.InputSchema}
		described = append(described, ModelTool{"type": "function", "function": function})
	}
	return described
}

// InvokeTool calls a tool and returns at once. The call has no pieces.
// The arguments are nil, or encode as an object; pass a model's as a json.RawMessage.
func InvokeTool(name string, arguments any) *Pending[ToolResult, struct{}] {
	if arguments == nil {
		arguments = struct{}{}
	}
	begin := func(arguments string) *calls.Call { return tools.Invoke(valid(name), arguments) }
	return start(arguments, begin, func(call *calls.Call) (*struct{}, ToolResult, error) {
		result, err := readJSON[ToolResult](call)
		return nil, result, err
	})
}
