use serde_json::{Value, json};

use super::Call;
use crate::Status;

const DEFAULT_SIZE: usize = 100;

/// One page of `items`, under the member `name`. A page token is the position at which its page starts.
pub(super) fn page(call: &Call, name: &str, items: impl ExactSizeIterator<Item = Value>) -> Result<Value, Status> {
    let number = |name: &str| {
        let text = call.query.get(&format!("pagination.{name}")).filter(|text| !text.is_empty());
        let number = text.map(|text| text.parse::<u32>().map(|number| number as usize)).transpose();
        number.map_err(|_| Status::new(400, format!("pagination.{name} is not valid")))
    };
    let size = number("page_size")?.filter(|size| *size > 0).unwrap_or(DEFAULT_SIZE);
    let start = number("next_page_token")?.or(number("previous_page_token")?).unwrap_or(0);
    let token = |exists: bool, start: usize| if exists { start.to_string() } else { String::new() };
    let pagination = json!({
        "next_page_token": token(start + size < items.len(), start + size),
        "previous_page_token": token(start > 0, start.saturating_sub(size)),
    });
    Ok(json!({name: items.skip(start).take(size).collect::<Value>(), "pagination": pagination}))
}
