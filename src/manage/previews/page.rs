//! The title and image of an HTML page.

use encoding_rs::{Encoding, UTF_8};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use url::Url;

const MAX_TITLE_CHARS: usize = 300;
const MAX_IMAGE_URL_BYTES: usize = 2048;

#[derive(Default)]
pub struct Page {
    pub title: Option<String>,
    pub image: Option<String>,
}

#[derive(Default)]
struct Head {
    title: Option<String>,
    shared_title: Option<String>,
    image: Option<String>,
    encoding: Option<&'static Encoding>,
}

impl Page {
    pub fn read(body: &[u8], content_type: &str, url: &Url) -> Self {
        // Markup is ASCII in every encoding that can be declared within a page.
        let encoding = charset(content_type)
            .or_else(|| Head::read(&String::from_utf8_lossy(body)).encoding.map(Encoding::output_encoding));
        let head = Head::read(&encoding.unwrap_or(UTF_8).decode(body).0);
        let one_line = |text: String| {
            let words: Vec<&str> = text
                .split(|letter: char| letter.is_whitespace() || letter.is_control())
                .filter(|word| !word.is_empty())
                .collect();
            Some(words.join(" ").chars().take(MAX_TITLE_CHARS).collect::<String>()).filter(|title| !title.is_empty())
        };
        let image = head
            .image
            .and_then(|image| url.join(&image).ok())
            .filter(|image| matches!(image.scheme(), "http" | "https"));
        Self {
            title: head.shared_title.and_then(one_line).or_else(|| head.title.and_then(one_line)),
            image: image.map(String::from).filter(|image| image.len() <= MAX_IMAGE_URL_BYTES),
        }
    }
}

fn charset(content_type: &str) -> Option<&'static Encoding> {
    let label = content_type.to_ascii_lowercase().split_once("charset=")?.1.split(';').next()?.to_owned();
    Encoding::for_label(label.trim_matches(['"', '\'', ' ']).as_bytes())
}

impl Head {
    fn read(html: &str) -> Self {
        let (mut head, mut is_in_title, mut emitter) = (Self::default(), false, DefaultEmitter::<()>::default());
        emitter.naively_switch_states(true);
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            match token {
                Token::StartTag(tag) if tag.name.as_slice() == b"body" => break,
                Token::StartTag(tag) if tag.name.as_slice() == b"title" => is_in_title = head.title.is_none(),
                Token::String(text) if is_in_title => {
                    head.title.get_or_insert_default().push_str(&String::from_utf8_lossy(&text))
                }
                Token::EndTag(_) => is_in_title = false,
                Token::StartTag(tag) if tag.name.as_slice() == b"meta" => {
                    let attribute = |name: &str| {
                        tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned())
                    };
                    let declared = attribute("charset").and_then(|label| Encoding::for_label(label.as_bytes()));
                    head.encoding = head
                        .encoding
                        .or(declared)
                        .or_else(|| attribute("http-equiv").and(charset(&attribute("content")?)));
                    match attribute("property").or_else(|| attribute("name")).as_deref() {
                        Some("og:title") => head.shared_title = head.shared_title.or_else(|| attribute("content")),
                        Some("og:image" | "twitter:image") => head.image = head.image.or_else(|| attribute("content")),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        head
    }
}
