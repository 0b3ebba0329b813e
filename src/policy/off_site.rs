//! The one door to the models: what leaves the site is redacted here, and its answer restored.

use std::sync::Arc;

use serde_json::Value;

use super::Alert;
use super::spending::{Charged, Spending};
use crate::lint::{Violation, rules};
use crate::model::{Model, Request};
use crate::redact::{Names, Redaction};
use crate::task::Policy;

type Preview = Box<dyn Fn(Value) + Send + Sync>;

#[derive(Default)]
pub(crate) struct OffSite {
    pub names: Arc<Names>,
    /// Gets each request for an off-site model, which is then not sent.
    pub preview: Option<Preview>,
}

impl OffSite {
    /// Posts `alert` to the policy's webhook, if it has one.
    pub fn post(&self, policy: &Policy, alert: &Alert) -> Result<(), String> {
        let Some(url) = policy.webhook.as_ref().filter(|_| self.preview.is_none()) else { return Ok(()) };
        if !policy.redact {
            return alert.post(url);
        }
        let mut redaction = Redaction::new(&policy.patterns, &self.names, &[&alert.task, &alert.message])?;
        Alert { task: redaction.mask(&alert.task), message: redaction.mask(&alert.message), ..alert.clone() }.post(url)
    }

    /// Calls `model` under the policy. `document` is what the request is about, whether or not it is sent.
    pub(crate) fn send(
        &self,
        spending: &Arc<Spending>,
        policy: &Policy,
        model: &dyn Model,
        request: &Request,
        document: Option<&str>,
    ) -> Charged {
        if !model.is_off_site() {
            return spending.call(policy, model, request);
        }
        if !policy.redact {
            return self.send_as_it_is(spending, policy, model, request);
        }
        let rest = |content: &str| document.map_or(content.into(), |document| content.replace(document.trim(), "\n"));
        let rests: Vec<_> = request.messages.iter().map(|message| rest(&message.content)).collect();
        let texts: Vec<_> = document.into_iter().chain(rests.iter().map(String::as_str)).collect();
        let mut redaction = match Redaction::new(&policy.patterns, &self.names, &texts) {
            Ok(redaction) => redaction,
            Err(cause) => {
                let message = format!("nothing was sent, since it could not be redacted: {cause}");
                return Charged::unsent(Violation::new(rules::TIER_UNAVAILABLE, "", message));
            }
        };
        let mut masked = request.clone();
        masked.on_text = None;
        // Nothing in a picture can be masked.
        masked.pictures.clear();
        for message in &mut masked.messages {
            message.content = redaction.mask(&message.content);
        }
        masked.schema = request.schema.as_ref().map(|schema| Arc::new(redaction.mask_schema(schema)));

        let mut charged = self.send_as_it_is(spending, policy, model, &masked);
        if let Ok(completion) = &mut charged.outcome {
            completion.text = redaction.restore(&completion.text, document.is_some() || request.schema.is_some());
            completion.scores.clear();
            request.on_text.iter().for_each(|on_text| on_text(&completion.text));
        }
        charged
    }

    fn send_as_it_is(
        &self,
        spending: &Arc<Spending>,
        policy: &Policy,
        model: &dyn Model,
        request: &Request,
    ) -> Charged {
        let Some(preview) = &self.preview else { return spending.call(policy, model, request) };
        preview(model.body_of(request));
        Charged::unsent(Violation::new(
            rules::TIER_UNAVAILABLE,
            "",
            format!("nothing goes to {} in a dry run", model.name()),
        ))
    }
}
