package agentyard

import model "agentyard/bindings/agentyard_agent_model"

// Outcome is how a turn ends.
type Outcome = model.Outcome

// Completed completes the task. The summary may be empty. The parts, if any, become one artifact.
func Completed(summary string, parts ...Part) Outcome {
	outcome := end(model.EndingCompleted, summary)
	if len(parts) > 0 {
		outcome.Artifacts = []model.Artifact{{Parts: parts}}
	}
	return outcome
}

// Reply answers with a bare message and no task. The card needs "mayReply".
func Reply(answer string) Outcome { return end(model.EndingReply, answer) }

// InputRequired pauses the task until the caller answers.
func InputRequired(question string) Outcome { return end(model.EndingInputRequired, question) }

// AuthRequired pauses the task until the caller has obtained authorization.
func AuthRequired(instructions string) Outcome { return end(model.EndingAuthRequired, instructions) }

// Rejected declines the task.
func Rejected(reason string) Outcome { return end(model.EndingRejected, reason) }

// Failed fails the task.
func Failed(reason string) Outcome { return end(model.EndingFailed, reason) }

func end(ending model.Ending, text string) Outcome {
	if text == "" {
		return Outcome{Ending: ending}
	}
	return Outcome{Ending: ending, Message: []Part{Text(text)}}
}
