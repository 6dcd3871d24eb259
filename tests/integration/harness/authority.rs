//! A certificate authority of a test's own.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::daemon::{Daemon, run_tool};

const SIGNED: &str = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";

/// Has signed `server.crt` for 127.0.0.1, and `client.crt` for the user `waypost`. Its own is `ca.crt`.
pub struct Authority(TempDir);

impl Authority {
    pub fn new() -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.issue("ca", "-subj /CN=authority");
        authority.certify("server", "IP:127.0.0.1");
        authority.issue("client", &format!("-subj /CN=waypost {SIGNED}"));
        authority
    }

    /// Writes `NAME.crt` and `NAME.key`, for hosts such as `DNS:a.test,IP:127.0.0.1`.
    pub fn certify(&self, name: &str, hosts: &str) {
        self.issue(name, &format!("-subj /CN={name} {SIGNED} -addext subjectAltName={hosts}"));
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub(super) fn equip(&self, server: &Daemon) {
        for name in ["ca.crt", "server.crt", "server.key"] {
            server.file(name, fs::read(self.path(name)).unwrap());
        }
    }

    fn issue(&self, name: &str, options: &str) {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let arguments = format!("req -x509 -days 2 {key} -keyout {name}.key -out {name}.crt {options}");
        run_tool(Command::new("openssl").args(arguments.split(' ')).current_dir(&self.0));
    }
}
