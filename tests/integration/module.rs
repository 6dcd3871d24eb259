//! Someone's own Pingora proxy gains short links from the library.

use crate::harness::*;

#[test]
fn the_example_redirects_proxies_and_counts() {
    let site = MockSite::with_pages(&["/page"]);
    let setup = Setup::new();
    setup.run(&["shorten", TARGET, "--alias", "menu"]).exits(0);
    let proxy = OwnProxy::start(&setup, &site);

    proxy.visit("/menu").leads_to(TARGET);
    proxy.visit("/Menu.").leads_to(TARGET);
    proxy.visit("/page").is_from_the_site().is(200);
    proxy.visit("/sale").is_from_the_site().is(404);
    counts_up_to(2, || setup.show("menu")["click_count"].as_u64().unwrap());

    setup.run(&["shorten", OTHER_TARGET, "--alias", "sale"]).exits(0);
    eventually("the new link", || proxy.visit("/sale").header("location") == Some(OTHER_TARGET));
}
