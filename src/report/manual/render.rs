//! The manual as Markdown and as one HTML page. What the server wrote stays text in both.

use super::content::{Block, Manual};
use crate::report::markdown;
use crate::report::sheets::Sheet;
use crate::util::{secrets, text};

const STYLE: &str = "\
:root{color-scheme:light dark;font:15px/1.6 system-ui,sans-serif;--line:light-dark(#e1e4ea,#2b303b)}\
body{display:flex;gap:3rem;max-width:75rem;margin:auto;padding:0 1.5rem 4rem}main{flex:1;min-width:0}\
nav{position:sticky;top:0;align-self:start;width:15rem;max-height:100vh;overflow:auto;padding:2rem 0;box-sizing:border-box;font-size:14px}\
nav a{display:block;color:inherit;text-decoration:none;overflow-wrap:anywhere}nav a:hover{color:#6470f3}nav .h2{font-weight:600;margin-top:1rem}nav .h3{padding-left:.8rem}\
h3,pre,td:first-child{font-family:ui-monospace,monospace}h3{border-top:1px solid var(--line);padding-top:1.2rem;margin-top:2rem}p,pre{white-space:pre-wrap;overflow-wrap:anywhere}\
pre{background:light-dark(#f1f3f6,#20242d);padding:.8rem;border-radius:8px;font-size:13px}table{border-collapse:collapse;width:100%;margin:1rem 0;font-size:14px}\
th,td{text-align:left;vertical-align:top;padding:.35rem .8rem .35rem 0;border-bottom:1px solid var(--line)}@media(max-width:760px){nav{display:none}}";

fn escaped(text: &str) -> String {
    handlebars::html_escape(&text::printable(&secrets::redact(text)))
}

fn markdown_table(sheet: &Sheet) -> String {
    let mut table = format!("| {} |\n|{}", sheet.head.join(" | "), " --- |".repeat(sheet.head.len()));
    for row in &sheet.rows {
        let cells: Vec<String> = row
            .iter()
            .map(|cell| markdown::escape(&text::excerpt(cell, 2000)))
            .collect();
        table += &format!("\n| {} |", cells.join(" | "));
    }
    table
}

fn html_table(sheet: &Sheet) -> String {
    let mut table = format!("<table><tr><th>{}</th></tr>\n", sheet.head.join("</th><th>"));
    for row in &sheet.rows {
        let cells: Vec<String> = row.iter().map(|cell| escaped(cell)).collect();
        table += &format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"));
    }
    table + "</table>\n"
}

impl Manual {
    pub fn markdown(&self) -> String {
        let render = |block: &Block| match block {
            Block::Heading { level, title } => format!("{} {}", "#".repeat(*level), markdown::inline(title)),
            Block::Text(text) => markdown::escape(secrets::redact(text).trim()),
            Block::Code(code) => markdown::fenced(&secrets::redact(code)),
            Block::Table(sheet) => markdown_table(sheet),
        };
        let blocks: Vec<String> = self.blocks.iter().map(render).collect();
        blocks.join("\n\n") + "\n"
    }

    pub fn html(&self) -> String {
        let mut title = String::new();
        let mut links = String::new();
        let mut body = String::new();
        for (index, block) in self.blocks.iter().enumerate() {
            match block {
                Block::Heading { level, title: heading } => {
                    let id = format!("{}-{index}", text::file_name(&secrets::redact(heading)));
                    let heading = escaped(heading);
                    body += &format!("<h{level} id=\"{id}\">{heading}</h{level}>\n");
                    if *level == 1 {
                        title = heading;
                    } else {
                        links += &format!("<a class=\"h{level}\" href=\"#{id}\">{heading}</a>\n");
                    }
                }
                Block::Text(text) => body += &format!("<p>{}</p>\n", escaped(text.trim())),
                Block::Code(code) => body += &format!("<pre>{}</pre>\n", escaped(code)),
                Block::Table(sheet) => body += &html_table(sheet),
            }
        }
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{title}</title>\n<style>{STYLE}</style>\n<nav>\n{links}</nav>\n<main>\n{body}</main>\n</html>\n"
        )
    }
}
