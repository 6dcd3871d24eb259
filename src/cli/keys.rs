//! `waypost key`.

use clap::Subcommand;

use super::output::{Output, table};
use crate::manage::{Actor, Manager, Role};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it this once
    Create {
        /// Becomes the owner of the key's links
        #[arg(long)]
        name: String,
        #[arg(long)]
        role: Role,
    },
    /// List the keys' names and roles
    List,
    /// Revoke a key. Its links stay, and go to the next key of the same name
    Revoke { name: String },
}

impl KeyCommand {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Create { name, role } => {
                output.print(&manager.create_key(actor, &name, role).await?, |new| new.key.clone())
            }
            Self::List => output.print(&manager.keys(actor).await?, |keys| {
                let rows = keys
                    .iter()
                    .map(|key| [key.name.clone(), key.role.as_str().to_owned(), format!("{:.0}", key.created_at)]);
                table(std::iter::once(["NAME", "ROLE", "CREATED"].map(String::from)).chain(rows))
            }),
            Self::Revoke { name } => {
                manager.revoke_key(actor, &name).await?;
                output.print(&serde_json::json!({ "revoked": name }), |_| format!("Revoked {name}"))
            }
        }
    }
}
