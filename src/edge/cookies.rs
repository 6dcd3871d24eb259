//! Cookies ignore ports, so where the dashboard shares a host with the site, browsers send its cookies
//! to both. The site must never see them.

use http::{HeaderValue, header};
use pingora::http::RequestHeader;

use crate::config::DASHBOARD_COOKIE;

fn cookies(line: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    line.as_bytes().split(|&byte| byte == b';')
}

fn is_ours(cookie: &[u8]) -> bool {
    let cookie = cookie.trim_ascii_start();
    let rest = cookie.strip_prefix(b"__Host-").unwrap_or(cookie).strip_prefix(DASHBOARD_COOKIE.as_bytes());
    matches!(rest, Some([b'=' | b'_', ..]))
}

/// A request without any is left as it is, byte for byte.
pub fn strip_ours(request: &mut RequestHeader) -> pingora::Result<()> {
    let lines = request.headers.get_all(header::COOKIE);
    if !lines.iter().flat_map(cookies).any(is_ours) {
        return Ok(());
    }
    let kept: Vec<_> =
        lines.iter().flat_map(cookies).filter(|cookie| !is_ours(cookie)).map(<[u8]>::trim_ascii).collect();
    let kept = kept.join(&b"; "[..]);
    request.remove_header(&header::COOKIE);
    if kept.is_empty() { Ok(()) } else { request.insert_header("Cookie", kept) }
}
