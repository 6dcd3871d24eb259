use super::*;

fn hosts_of(url: &str) -> Vec<String> {
    Url::parse(url).unwrap().hosts.iter().map(Host::to_string).collect()
}

#[test]
fn credentials_are_decoded() {
    let url = Url::parse("postgresql://me%40corp:p%2F'%5C+?@x@db/links?options=-c%20a%3Db").unwrap();
    assert_eq!(url.config.get_user(), Some("me@corp"));
    assert_eq!(url.config.get_password(), Some(&br"p/'\+?@x"[..]));
    assert_eq!(url.config.get_dbname(), Some("links"));
    assert_eq!(url.config.get_options(), Some("-c a=b"));
}

#[test]
fn hosts_come_in_every_form() {
    assert_eq!(hosts_of("postgres://a:1,b,[::1]:3/db"), ["a:1", "b:5432", "[::1]:3"]);
    assert_eq!(hosts_of("postgres://ignored/db?host=a,b&port=7"), ["a:7", "b:7"]);
    assert_eq!(hosts_of("postgres://%2Frun%2Fpg:7/db"), ["/run/pg:7"]);
    assert_eq!(hosts_of("postgres://me@/db?host=/cloudsql/x"), ["/cloudsql/x:5432"]);
    assert_eq!(hosts_of("postgres:///db"), ["/var/run/postgresql:5432"]);
}

#[test]
fn hosted_databases_urls_are_taken_as_given() {
    for (query, mode) in [
        ("sslmode=require&channel_binding=require", Mode::Require),
        ("sslmode=require&supa=base-pooler.x&pgbouncer=true", Mode::Require),
        ("ssl=true", Mode::Require),
        ("sslrootcert=system", Mode::VerifyFull),
        ("sslmode=verify-ca&sslrootcert=ca.pem&sslcert=me.pem&sslkey=me.key", Mode::VerifyCa),
    ] {
        assert_eq!(Url::parse(&format!("postgres://db/links?{query}")).unwrap().tls.mode, mode, "{query}");
    }
}

#[test]
fn a_fault_is_named_without_the_password() {
    for (url, words) in [
        ("postgres://me:secret@db/links?sslmod=require", "`sslmod` is not supported"),
        ("postgres://me:secret@db/links?sslmode=on", "sslmode must be"),
        ("postgres://me:secret@db/links?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://me:secret@db/links?channel_binding=yes", "channel_binding"),
        ("postgres://me:secret@db/links?gssencmode=require", "`gssencmode` is not supported"),
        ("postgres://me:secret/secret@db/links", "%2F"),
        ("postgres://me:secret/links", "port"),
        ("postgres://db/links?password=a&secret", "no `=`"),
        ("postgres://a,b,c/links?port=1,2", "same number"),
    ] {
        let fault = Url::parse(url).err().unwrap();
        assert!(fault.contains(words) && !fault.contains("secret"), "{url}: {fault}");
    }
}
