//! How the things that a node depends on are doing.

use async_trait::async_trait;

use super::{Actor, Manager, Result};
use crate::link::Sites;

#[async_trait]
pub trait Inspector: Send + Sync {
    async fn inspect(&self, sites: &Sites) -> Vec<Finding>;
}

pub struct Finding {
    /// Such as `Store`.
    pub part: &'static str,
    pub subject: String,
    pub condition: Condition,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Unused,
    Working,
    Doubtful,
    Failing,
}

impl Manager {
    /// It names inner hosts, of every site.
    pub async fn status(&self, actor: &Actor, inspector: &dyn Inspector) -> Result<Vec<Finding>> {
        actor.require_admin_of_all("see the status")?;
        Ok(inspector.inspect(&self.sites()).await)
    }
}
