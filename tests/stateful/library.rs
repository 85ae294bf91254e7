//! Answers in sentences, with whole numbers for ids, and reports most failures as ordinary results.
//!
//! Faults: `loan-lost`, `delete-lost`, `renames-last`, `deletes-first`, `genre-ignored` and `science-refused`.

use serde_json::{Value, json};

use crate::{has_fault, refused, said, tool};

const SHELVES: [&str; 2] = ["east", "west"];

pub fn tools() -> Vec<Value> {
    let text = json!({"type": "string"});
    let number = json!({"type": "integer"});
    let genre = json!({"type": "string", "enum": ["fiction", "history", "science"]});
    let book = json!({"title": text, "genre": genre, "shelf": text});
    vec![
        tool("list_books", "Lists the books.", &[], json!({"genre": genre})),
        tool("show_book", "Shows a book.", &["id"], json!({"id": number})),
        tool(
            "find_books",
            "Finds books by title.",
            &["keyword"],
            json!({"keyword": text}),
        ),
        tool("list_members", "Lists the members.", &[], json!({})),
        tool("add_book", "Adds a book.", &["title", "genre", "shelf"], book),
        tool(
            "rename_book",
            "Gives a book another title.",
            &["id", "new_title"],
            json!({"id": number, "new_title": text}),
        ),
        tool(
            "lend_book",
            "Lends a book out.",
            &["book_id", "member_id"],
            json!({"book_id": number, "member_id": number}),
        ),
        tool(
            "return_book",
            "Takes a book back.",
            &["book_id"],
            json!({"book_id": number}),
        ),
        tool("delete_book", "Deletes a book.", &["id"], json!({"id": number})),
        tool(
            "delete_member",
            "Deletes a member, whatever book they have.",
            &["id"],
            json!({"id": number}),
        ),
    ]
}

pub fn seed() -> Value {
    json!({"last": 2, "books": [
        {"id": 1, "title": "Harbour Lights", "genre": "fiction", "shelf": "east", "member": null},
        {"id": 2, "title": "Salt Roads", "genre": "history", "shelf": "west", "member": null},
    ]})
}

fn word<'v>(value: &'v Value, key: &str) -> &'v str {
    value[key].as_str().unwrap_or_default()
}

fn listed(books: &[Value], is_wanted: impl Fn(&Value) -> bool) -> Value {
    let line = |book: &Value| format!("#{} {} [{}]", book["id"], word(book, "title"), word(book, "genre"));
    let lines: Vec<String> = books.iter().filter(|book| is_wanted(book)).map(line).collect();
    said(if lines.is_empty() {
        "No books found.".to_owned()
    } else {
        format!("{} books:\n{}", lines.len(), lines.join("\n"))
    })
}

pub fn answer(state: &mut Value, name: &str, arguments: &Value) -> Value {
    let next = state["last"].as_u64().unwrap() + 1;
    let books = state["books"].as_array_mut().unwrap();
    let id = arguments.get("id").unwrap_or(&arguments["book_id"]);
    match name {
        "list_books" if has_fault("science-refused") && arguments["genre"] == "science" => refused("That room is shut"),
        "list_books" => listed(books, |book| {
            has_fault("genre-ignored") || arguments["genre"].is_null() || book["genre"] == arguments["genre"]
        }),
        "find_books" => listed(books, |book| word(book, "title").contains(word(arguments, "keyword"))),
        "list_members" => said("#71 Odile\n#72 Kwame"),
        "delete_member" => said("Member deleted."),
        "add_book" if !SHELVES.contains(&word(arguments, "shelf")) => said("Error: shelf must be one of: east, west"),
        "add_book" => {
            let mut book = arguments.clone();
            book["id"] = next.into();
            books.push(book);
            let count = books.len();
            state["last"] = next.into();
            said(format!(
                "There are now {count} books. Added book {next} to the catalogue."
            ))
        }
        _ => match books.iter().position(|book| book["id"] == *id) {
            Some(position) => act_on(books, position, name, arguments),
            None => said(format!("Book {id} not found.")),
        },
    }
}

fn act_on(books: &mut Vec<Value>, position: usize, name: &str, arguments: &Value) -> Value {
    let last = books.len() - 1;
    let book = &mut books[position];
    match name {
        "show_book" => {
            let member = book["member"]
                .as_u64()
                .map_or("nobody".to_owned(), |member| format!("member {member}"));
            let [title, genre, shelf] = ["title", "genre", "shelf"].map(|key| word(book, key));
            said(format!(
                "Book {}\nTitle: {title}\nGenre: {genre}\nShelf: {shelf}\nLent to member: {member}",
                book["id"]
            ))
        }
        "rename_book" => {
            books[if has_fault("renames-last") { last } else { position }]["title"] = arguments["new_title"].clone();
            said("Title changed.")
        }
        "lend_book" if ![71, 72].map(Value::from).contains(&arguments["member_id"]) => said("Error: unknown member"),
        "lend_book" => {
            if !has_fault("loan-lost") {
                book["member"] = arguments["member_id"].clone();
            }
            said("The book is lent.")
        }
        "return_book" if book["member"].is_null() => said("Error: the book is not lent"),
        "return_book" => {
            book["member"] = Value::Null;
            said("The book is back.")
        }
        _ => {
            if !has_fault("delete-lost") {
                books.remove(if has_fault("deletes-first") { 0 } else { position });
            }
            said("Book deleted.")
        }
    }
}
