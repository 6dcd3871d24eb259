//! `waypost key`.

use clap::Subcommand;

use super::output::{Output, titled_table};
use crate::manage::{Actor, KeyFields, Manager};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it this once
    Create(KeyFields),
    /// List the keys
    List,
    /// Revoke a key. Its links stay, and go to the next key of the same name
    Revoke { name: String },
}

impl KeyCommand {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Create(fields) => output.print(&manager.create_key(actor, fields).await?, |new| new.key.clone()),
            Self::List => output.print(&manager.keys(actor).await?, |keys| {
                let time = |time: Option<jiff::Timestamp>| {
                    time.map_or_else(|| "never".to_owned(), |time| format!("{time:.0}"))
                };
                let rows = keys.iter().map(|key| {
                    let sites = if key.sites.is_empty() { "all".to_owned() } else { key.sites.join(",") };
                    [
                        key.name.clone(),
                        key.role.as_str().to_owned(),
                        sites,
                        time(key.expires_at),
                        time(key.last_used_at),
                    ]
                });
                titled_table(["NAME", "ROLE", "SITES", "EXPIRES", "LAST USED"], rows)
            }),
            Self::Revoke { name } => {
                manager.revoke_key(actor, &name).await?;
                output.print(&serde_json::json!({ "revoked": name }), |_| format!("Revoked {name}"))
            }
        }
    }
}
