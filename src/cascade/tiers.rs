//! Checks a task's policy against the tiers before any document runs, and says what will go where.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Cascade, Tier};
use crate::model::{LocalEntry, Model, Prices};
use crate::policy::budget::max_share;
use crate::redact::Names;
use crate::task::{Disclosure, Task};

/// The tiers of a run. Local ones need not be loaded yet.
#[derive(Clone)]
#[non_exhaustive]
pub struct Tiers {
    /// The model that drafts.
    pub first: Arc<Tier>,
    /// The model that content failures go up to.
    pub upper: Option<Arc<Tier>>,
    pub(crate) single_reading: bool,
    pub(crate) reads_whole: bool,
    names: Arc<Names>,
}

/// A policy that these tiers cannot keep.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// A webhook is named for an offline run.
    #[error("a webhook needs the network, which --offline forbids; drop one of the two")]
    WebhookOffline,
    /// Spending is capped, but an off-site model has no prices.
    #[error(
        "a spending cap needs the prices of `{model}`: add `prices = {{ input = …, output = … }}` to it in models.toml"
    )]
    Unpriced {
        /// The model's name.
        model: String,
    },
    /// The kill switch could never be set.
    #[error("{}: the kill switch's folder does not exist; create it", path.display())]
    NoSwitchFolder {
        /// The switch's file.
        path: PathBuf,
    },
    /// The upper tier is `none`.
    #[error("`none` answers nothing, so nothing can go up to it; drop --escalate-to, or name a model")]
    NoUpperModel,
}

impl Tiers {
    /// Tiers with the second reading on.
    pub fn new(first: Arc<Tier>, upper: Option<Arc<Tier>>) -> Self {
        let names = Arc::new(Names::new(first.names.clone(), first.is_offline()));
        Self { first, upper, single_reading: false, reads_whole: false, names }
    }

    /// Finds names for a policy's `redact` with this model, in place of `dslim/bert-base-NER` from the hub.
    #[must_use]
    pub fn with_names_model(self, entry: LocalEntry) -> Self {
        Self { names: Arc::new(Names::new(Some(entry), self.first.is_offline())), ..self }
    }

    /// A cascade on these tiers, with caps of its own.
    pub fn cascade(&self) -> Cascade {
        let mut cascade = Cascade { single_reading: self.single_reading, ..Cascade::new(self.first.clone()) };
        cascade.reads_whole = self.reads_whole;
        cascade.off_site.names = self.names.clone();
        self.upper.clone().into_iter().fold(cascade, |cascade, upper| cascade.escalate_to(upper))
    }

    /// Refuses a policy whose caps or alerts would silently do nothing.
    pub fn check(&self, task: &Task) -> Result<(), PolicyError> {
        let policy = task.policy();
        if self.first.is_offline() && policy.webhook.is_some() {
            return Err(PolicyError::WebhookOffline);
        }
        if self.upper.as_ref().is_some_and(|upper| upper.asked() == crate::model::Asked::Never) {
            return Err(PolicyError::NoUpperModel);
        }
        let mut tiers = std::iter::once(&self.first).chain(&self.upper);
        let unpriced = tiers.find(|tier| tier.is_off_site() && tier.prices() == Prices::default());
        if let Some(tier) = unpriced.filter(|_| policy.caps_spending()) {
            return Err(PolicyError::Unpriced { model: tier.name().to_owned() });
        }
        let has_folder =
            |switch: &Path| std::path::absolute(switch).is_ok_and(|path| path.parent().is_some_and(Path::is_dir));
        match &policy.kill_switch {
            Some(switch) if !has_folder(switch) => Err(PolicyError::NoSwitchFolder { path: switch.clone() }),
            _ => Ok(()),
        }
    }

    /// Where the documents of `task` go, and under which limits, in words for the operator.
    pub fn describe(&self, task: &Task) -> String {
        let place = |tier: &Tier| format!("{} ({})", tier.name(), tier.endpoint().unwrap_or("on this machine"));
        let (name, first, policy) = (&task.id().name, place(&self.first), task.policy());
        let mut care = String::new();
        if policy.redact && std::iter::once(&self.first).chain(&self.upper).any(|tier| tier.is_off_site()) {
            care += " What leaves the site is redacted.";
        }
        if let Some(dollars) = policy.max_daily_spend {
            care += &format!(" A day costs at most ${dollars}.");
        }
        let Some(upper) = &self.upper else {
            return format!("{name}: documents go to {first}, and nowhere else.{care}");
        };
        let what = match policy.send {
            Disclosure::Document => "the document and its failed answer go",
            Disclosure::Object => "the failed answer goes, without the document,",
        };
        let mut text = format!("{name}: documents go to {first}. On a content failure, {what} to {}.", place(upper));
        if let Some(share) = max_share(task, &**upper) {
            text += &format!(" Of any {} documents in a row, at most {:.0}% go up.", policy.window, share * 100.0);
        }
        if let Some(dollars) = policy.max_spend {
            text += &format!(" The run spends at most ${dollars}.");
        }
        text += &care;
        match &policy.kill_switch {
            Some(switch) if switch.exists() => {
                text += &format!(
                    "\nThe kill switch is tripped: every document goes to {} until {} is deleted.",
                    upper.name(),
                    switch.display()
                );
            }
            Some(_) => text += "\nThe kill switch is armed: over the cap for a full window, every document goes up.",
            None => {}
        }
        text
    }
}
