//! The system message of a task that comes from a row.

use roundpen_row::Row;
use roundpen_sdk::Message;

use crate::{Text, Texts, Wording};

/// What becomes of a system message that the row brings. A built-in lists it among its texts.
pub const ROW_SYSTEM: &Text = &Text { name: "ROW_SYSTEM", default: "{system}", more: &[] };

/// Gives a chat the row's own system message as `wording` puts it, or else the setting `system`.
/// An empty setting sends none at all.
pub fn add<T: Texts>(
    messages: &mut Vec<Message>,
    row: &Row,
    system: Option<&str>,
    wording: &Wording<T>,
) {
    if system == Some("") {
        return messages.retain(|message| message.role != "system");
    }
    row.add_system(messages, None);
    match messages.iter_mut().find(|message| message.role == "system") {
        Some(own) => {
            own.content =
                Message::system(wording.fill(ROW_SYSTEM, &[("system", &own.text())])).content;
        }
        None => drop(messages.splice(..0, system.map(Message::system))),
    }
}
