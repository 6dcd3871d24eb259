//! What a node prints once it serves: its addresses, its first key, and where to go next.

use std::io::Write;

use super::node::{ADMIN_KEY_VARIABLE, Node};
use crate::config::local_url;

pub fn greet(node: &Node) {
    let settings = &node.settings;
    let admin_scheme = if settings.admin.certificates.is_empty() { "http" } else { "https" };
    let mut lines =
        vec![format!("Waypost {}", env!("CARGO_PKG_VERSION")), format!("Edge:  http://{}", settings.listen)];
    lines.extend(settings.tls.iter().map(|tls| format!("TLS:   https://{}", tls.listen)));
    lines.push(format!("Admin: {admin_scheme}://{}", settings.admin.listen));
    lines.extend(node.first_key.iter().map(|key| format!("\nAdmin key, shown only this once: {key}")));
    let local = format!("{admin_scheme}://{}/", local_url(settings.admin.listen).authority());
    lines.push(format!("\nDashboard: {}", settings.admin.public_url.as_ref().map_or(&*local, |url| url.0.as_str())));
    lines.push(format!(
        "\nMake a link:\n  curl {local}api/shorten -H \"Authorization: Bearer {}\" -H 'Content-Type: application/json' \
         -d '{{\"long_url\": \"https://example.com/\"}}'\n",
        node.first_key.clone().unwrap_or_else(|| format!("${ADMIN_KEY_VARIABLE}")),
    ));
    // A closed standard output is no reason not to serve.
    std::io::stdout().write_all(lines.join("\n").as_bytes()).ok();
}
