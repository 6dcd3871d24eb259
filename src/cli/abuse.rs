//! `waypost abuse`.

use clap::Args;

use super::output::{Output, titled_table};
use crate::manage::{Actor, Manager, Ruling};

#[derive(Args)]
pub struct Abuse {
    /// What to do about a link's reports. Without it, the open reports are listed
    #[arg(requires = "code")]
    action: Option<Ruling>,
    code: Option<String>,
    /// A site other than the default
    #[arg(long)]
    site: Option<String>,
}

impl Abuse {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        if let Some((ruling, code)) = self.action.zip(self.code) {
            manager.rule_on_abuse(actor, self.site.as_deref(), &code, ruling).await?;
            return output.print(&serde_json::json!({ "closed": code }), |_| format!("Closed the reports of {code}"));
        }
        output.print(&manager.abuse_reports(actor, self.site.as_deref()).await?, |reports| {
            let rows = reports.iter().map(|report| {
                [report.code.clone(), format!("{:.0}", report.at), report.long_url.clone(), report.reason.clone()]
            });
            titled_table(["CODE", "WHEN", "TARGET", "REASON"], rows)
        })
    }
}
