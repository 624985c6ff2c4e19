package agentyard

import (
	calls "agentyard/bindings/agentyard_agent_calls"
	llm "agentyard/bindings/agentyard_agent_llm"
)

// ChatRequest has OpenAI's form. Only Messages is required.
type ChatRequest struct {
	Messages []ChatMessage `json:"messages"`
	// Model is by default the first one that the grant's [llm] names.
	Model             string      `json:"model,omitempty"`
	Tools             []ModelTool `json:"tools,omitempty"`
	ToolChoice        any         `json:"tool_choice,omitempty"`
	ParallelToolCalls *bool       `json:"parallel_tool_calls,omitempty"`
	ResponseFormat    any         `json:"response_format,omitempty"`
	MaxTokens         int         `json:"max_tokens,omitempty"`
	Temperature       *float64    `json:"temperature,omitempty"`
	TopP              *float64    `json:"top_p,omitempty"`
	Stop              []string    `json:"stop,omitempty"`
	Seed              *int64      `json:"seed,omitempty"`
	PresencePenalty   float64     `json:"presence_penalty,omitempty"`
	FrequencyPenalty  float64     `json:"frequency_penalty,omitempty"`
	ReasoningEffort   string      `json:"reasoning_effort,omitempty"`
}

// ChatMessage is one message of a conversation with a model.
type ChatMessage struct {
	Role string `json:"role"`
	// Content is a string, or a slice of OpenAI's content parts. Images must be data: URLs.
	Content    any        `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name string `json:"name"`
		// Arguments is the model's own text, which may not be valid JSON.
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// ModelTool describes a tool to a model. ModelTools makes them.
type ModelTool map[string]any

// Completion is a model's whole answer.
type Completion struct {
	// Message can be added to a request's Messages as it is.
	Message      ChatMessage
	FinishReason string
	Tokens       int
}

// Text returns what the model said.
func (c Completion) Text() string {
	text, _ := c.Message.Content.(string)
	return text
}

// Chat starts a chat completion and returns at once. Its pieces are the answer's text as it streams.
func Chat(request ChatRequest) *Pending[Completion, string] {
	return start(request, llm.Chat, func(call *calls.Call) (*string, Completion, error) {
		piece, err := readJSON[struct {
			Text *string
			Completion
		}](call)
		return piece.Text, piece.Completion, err
	})
}
