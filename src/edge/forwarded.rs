//! Tells the site who the visitor is, in headers that no visitor can forge.

use std::net::IpAddr;

use compact_str::ToCompactString;
use http::HeaderName;
use pingora::http::RequestHeader;
use smallvec::SmallVec;

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

/// A trusted peer's headers are kept and added to. Any other peer's are replaced.
pub fn set(
    request: &mut RequestHeader,
    peer: IpAddr,
    is_trusted: bool,
    scheme: &str,
    host: &[u8],
) -> pingora::Result<()> {
    // CGI reads `_` as `-`, and a proxy that replaces the one spelling may pass on the other.
    let is_forged = |name: &&HeaderName| is_claim(name.as_str()) && (!is_trusted || name.as_str().contains('_'));
    for name in request.headers.keys().filter(is_forged).cloned().collect::<Vec<_>>() {
        request.remove_header(&name);
    }
    // Beside a trusted peer's `X-Forwarded-*`, a `Forwarded` of this hop alone would name the wrong visitor.
    let has_only_other_style =
        request.headers.contains_key(FOR) && !request.headers.contains_key(http::header::FORWARDED);
    let address = peer.to_compact_string();
    if !has_only_other_style {
        let [open, close]: [&[u8]; 2] = if peer.is_ipv6() { [b"\"[", b"]\""] } else { [b"", b""] };
        let element =
            [b"for=", open, address.as_bytes(), close, b";proto=", scheme.as_bytes(), b";host=\"", host, b"\""];
        let can_quote_host = !host.is_empty() && !host.contains(&b'"') && !host.contains(&b'\\');
        let chain = appended(request, &http::header::FORWARDED, &element[..if can_quote_host { 9 } else { 6 }]);
        request.insert_header("Forwarded", chain)?;
    }
    let chain = appended(request, &FOR, &[address.as_bytes()]);
    request.insert_header("X-Forwarded-For", chain)?;
    if !request.headers.contains_key(PROTO) {
        request.insert_header("X-Forwarded-Proto", scheme)?;
    }
    if !request.headers.contains_key(HOST) && !host.is_empty() {
        request.insert_header("X-Forwarded-Host", host)?;
    }
    Ok(())
}

fn is_claim(name: &str) -> bool {
    let begins = |known: &str| {
        name.len() >= known.len() && name.bytes().zip(known.bytes()).all(|(a, b)| a == b || (a, b) == (b'_', b'-'))
    };
    name == "forwarded" || begins("x-forwarded-") || begins("x-real-ip")
}

fn appended(request: &RequestHeader, name: &HeaderName, last: &[&[u8]]) -> Vec<u8> {
    let earlier = request.headers.get_all(name).iter().flat_map(|value| [value.as_bytes(), b", "]);
    earlier.chain(last.iter().copied()).collect::<SmallVec<[_; 16]>>().concat()
}
