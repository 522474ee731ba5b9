//! What every page has around its contents: the style, the scripts, and a policy that forbids it to load anything.

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (body)
                script { (PreEscaped(include_str!("tables.js"))) (PreEscaped(include_str!("icicle.js"))) }
            }
        }
    };
    page.into_string()
}
