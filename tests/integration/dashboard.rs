//! The dashboard: in a real browser, and over plain HTTP where a browser would hide what matters.

mod browser;
mod forms;
mod sign_ins;
mod status;
mod visitor_pages;

use crate::harness::*;

fn form(path: &str, fields: &[(&str, &str)]) -> Request {
    let request = Request::new("POST", path).header("Content-Type", "application/x-www-form-urlencoded");
    request.body(serde_urlencoded::to_string(fields).unwrap())
}

/// A signed-in browser, as far as the server can tell.
struct Browser {
    cookie: String,
}

impl Browser {
    #[track_caller]
    fn sign_in(api: &Api) -> Self {
        let answer = api.send(form("/sign-in", &[("key", &api.key)])).is(303);
        Self { cookie: answer.header("set-cookie").unwrap().split(';').next().unwrap().to_owned() }
    }

    fn send(&self, node: &Node, request: Request) -> Response {
        node.api.send(request.header("Cookie", &self.cookie))
    }

    fn get(&self, node: &Node, path: &str) -> Response {
        self.send(node, Request::get(path))
    }

    fn is_signed_in(&self, node: &Node) -> bool {
        let answer = self.get(node, "/");
        assert!(answer.status == 200 || answer.header("location") == Some("/sign-in"), "{answer}");
        answer.status == 200
    }

    fn token(&self, node: &Node) -> String {
        let page = self.get(node, "/links").is(200).text();
        page.split_once(r#"name="token" value=""#).unwrap().1.split('"').next().unwrap().to_owned()
    }

    fn post(&self, node: &Node, path: &str, fields: &[(&str, &str)]) -> Response {
        self.send(node, form(path, &[&[("token", &*self.token(node))], fields].concat()))
    }
}
