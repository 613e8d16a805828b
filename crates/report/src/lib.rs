//! Views of a run. Each is a function from events to text; none prints, and none knows more than the events say.

pub mod console;
pub mod html;
pub mod junit;
