//! `peers`, `llm` and `tools`. The task service checks and makes these calls.

use wasmtime::Result;
use wasmtime::component::Resource;

use super::calls::Call;
use super::{Answer, refusal};
use crate::sandbox::guest::Guest;
use crate::sandbox::journal::{News, Step};
use crate::sandbox::wit::{llm, model, peers, tools};
use crate::sandbox::{Request, convert};

impl Guest {
    fn call(&mut self, step: Step, request: Request) -> Result<Resource<Call>> {
        let call = self.start_call(step, request, |feed| feed)?;
        Ok(self.table.push(call)?)
    }
}

impl peers::Host for Guest {
    fn find(&mut self, skill: Option<String>) -> Result<Resource<Call>> {
        self.call(
            Step::new("looks for peers".into(), skill.as_deref().map(str::as_bytes)),
            Request::FindPeers { skill },
        )
    }

    fn send(&mut self, parts: Vec<model::Part>, options: String) -> Result<Resource<Call>> {
        let parts = convert::parts(parts)?;
        let Step(what, sum, _) = Step::of_parts("sends a peer", &parts);
        self.call(Step::new(what, [&sum.to_le_bytes(), options.as_bytes()]), Request::SendToPeer { parts, options })
    }

    fn cancel(&mut self, peer: String, task_id: String) -> Result<Resource<Call>> {
        self.call(
            Step::new(format!("cancels a task at {peer:.63}"), [task_id.as_bytes()]),
            Request::CancelAtPeer { peer, task_id },
        )
    }

    async fn next(&mut self, call: Resource<Call>) -> Answer<Option<peers::Update>> {
        Ok(match self.advance(&call).await? {
            News::Update(update) => Ok(Some(convert::update_to_guest(&update))),
            News::End => Ok(None),
            News::Failed(fault) => Err(fault.into()),
            _ => Err(refusal("invalid", "this call is not from `peers.send` or `peers.cancel`")),
        })
    }
}

impl llm::Host for Guest {
    fn chat(&mut self, request: String) -> Result<Resource<Call>> {
        self.call(Step::new("asks a model".into(), [request.as_bytes()]), Request::Chat(request))
    }
}

impl tools::Host for Guest {
    fn list(&mut self) -> Result<Resource<Call>> {
        self.call(Step::new("lists the tools".into(), []), Request::ListTools)
    }

    fn invoke(&mut self, name: String, arguments: String) -> Result<Resource<Call>> {
        self.call(
            Step::new(format!("calls the tool {name:.128}"), [arguments.as_bytes()]),
            Request::InvokeTool { name, arguments },
        )
    }
}
