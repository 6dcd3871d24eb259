//! A real nginx that serves static files.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use tempfile::TempDir;

use super::process::Process;
use super::response::SITE_MARK;
use super::{Request, ReservedPort, Server};

pub struct Nginx {
    _process: Process,
    _folder: TempDir,
    port: ReservedPort,
}

impl Server for Nginx {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

impl Nginx {
    /// Serves each content at its relative path.
    pub fn serving(files: &[(&str, &[u8])]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), ReservedPort::new());
        for (path, content) in files {
            let path = folder.path().join("html").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        // One process: a kill leaves no worker behind, and root does not become a user who cannot read the folder.
        let configuration = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{
                 access_log off; log_not_found off;
                 client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
                 uwsgi_temp_path temp; scgi_temp_path temp;
                 server {{ listen {}; root html; add_header {SITE_MARK} nginx always; }}
             }}",
            port.address()
        );
        fs::write(folder.path().join("nginx.conf"), configuration).unwrap();

        let mut command = Command::new("nginx");
        // Debian keeps nginx off an ordinary user's PATH.
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default()));
        let mut process = Process::spawn(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()));
        process.wait_until_up(|_| port.is_listening());
        Self { _process: process, _folder: folder, port }
    }

    /// Asserts that a request gets through the proxy what it gets from nginx itself.
    #[track_caller]
    pub fn answers_the_same_through(&self, proxy: &impl Server, request: Request) {
        let (direct, proxied) = (self.send(request.clone()), proxy.send(request));
        assert_eq!(proxied.substance(), direct.substance());
    }
}
