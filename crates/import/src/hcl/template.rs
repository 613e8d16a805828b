//! What repeats text or blocks: templates, `dynamic`, `count` and `for_each`.

use hcl_edit::{
    Span,
    structure::{self, Body, Structure},
    template::{Directive, Element, Template},
};
use serde_json::{Value, json};

use super::{
    Block, Instance,
    eval::{Evaluator, Outcome, Stop, entries, number, truth},
};
use crate::{document::Document, unknown, values};

const MOST_INSTANCES: f64 = 100_000.0;
/// Roughly the memory of a small evaluated block.
const BLOCK_BYTES: usize = 1024;

impl Evaluator<'_> {
    /// `~` is not heeded: the blanks that it strips mean nothing in a policy, a job or JSON.
    pub fn render(&mut self, template: &Template) -> Outcome<String> {
        let mut text = String::new();
        for element in template {
            let part = match element {
                Element::Literal(literal) => literal.as_str().to_owned(),
                Element::Interpolation(inner) => values::text(&self.eval(&inner.expr)?),
                Element::Directive(directive) => match self.obey(directive) {
                    Err(Stop::Unknown(what)) => unknown::mark(&what),
                    other => other?,
                },
            };
            self.module.shared.spend(part.len())?;
            text += &part;
        }
        Ok(text)
    }

    fn obey(&mut self, directive: &Directive) -> Outcome<String> {
        match directive {
            Directive::If(choice) if truth(&self.eval(&choice.if_expr.cond_expr)?)? => {
                self.render(&choice.if_expr.template)
            }
            Directive::If(choice) => choice.else_expr.iter().map(|other| self.render(&other.template)).collect(),
            Directive::For(each) => {
                let each = &each.for_expr;
                let rounds = entries(self.eval(&each.collection_expr)?)?.into_iter().map(|(key, value)| {
                    let key_name = each.key_var.as_ref().map_or("", |name| name.as_str());
                    self.with(vec![(key_name, key), (&each.value_var, value)], |this| this.render(&each.template))
                });
                rounds.collect()
            }
        }
    }

    pub fn body(&mut self, document: &Document, body: &Body) -> Block {
        let mut block = Block::default();
        for structure in body {
            match structure {
                Structure::Attribute(attribute) if attribute.has_key("for_each") => {}
                Structure::Attribute(attribute) => {
                    let line = line(document, &attribute.key);
                    block.attributes.push((attribute.key.as_str().to_owned(), self.settle(&attribute.value), line));
                }
                Structure::Block(inner) if inner.has_ident("dynamic") => {
                    let kind = inner.labels.first().map_or("", |label| label.as_str());
                    match self.expand(document, inner, kind) {
                        Ok(blocks) => block.blocks.extend(blocks),
                        Err(stop) => block.unexpanded.push((kind.to_owned(), stop.what())),
                    }
                }
                Structure::Block(inner) => block.blocks.push(self.block(document, inner)),
            }
        }
        block
    }

    fn block(&mut self, document: &Document, block: &structure::Block) -> Block {
        Block {
            kind: block.ident.as_str().to_owned(),
            labels: block.labels.iter().map(|label| label.as_str().to_owned()).collect(),
            line: line(document, &block.ident),
            ..self.body(document, &block.body)
        }
    }

    fn expand(&mut self, document: &Document, dynamic: &structure::Block, kind: &str) -> Outcome<Vec<Block>> {
        let get = |key| dynamic.body.get_attribute(key).map(|attribute| &attribute.value);
        let parts = get("for_each").zip(dynamic.body.get_blocks("content").next());
        let (collection, content) = parts.ok_or_else(|| Stop::Invalid("an incomplete dynamic block".to_owned()))?;
        let iterator = get("iterator").and_then(|name| name.as_variable()).map_or(kind, |name| name.as_str());
        let rounds = entries(self.eval(collection)?)?.into_iter().map(|(key, value)| {
            self.module.shared.spend(BLOCK_BYTES)?;
            self.with(vec![(iterator, json!({ "key": key, "value": value }))], |this| {
                let labels = get("labels").map(|labels| this.settle(labels)).unwrap_or_default();
                let labels = values::items(&labels).iter().map(values::text).collect();
                Ok(Block { kind: kind.to_owned(), labels, ..this.block(document, content) })
            })
        });
        rounds.collect()
    }

    /// Hands each instance of a resource to `made`, and gathers its answers as references see them.
    pub fn instances(
        &mut self,
        document: &Document,
        resource: &structure::Block,
        made: &mut dyn FnMut(Instance) -> Value,
    ) -> Value {
        let mut make = |this: &mut Self, names, undecided| {
            let block = this.with(names, |this| this.block(document, resource));
            made(Instance { document: document.clone(), block, undecided })
        };
        let get = |key| resource.body.get_attribute(key).map(|attribute| &attribute.value);
        let all = match (get("count"), get("for_each")) {
            (Some(count), _) => self.eval(count).and_then(|count| number(&count)).and_then(|count| {
                if count > MOST_INSTANCES {
                    return Err(Stop::Limit(format!("a count past the limit of {MOST_INSTANCES}")));
                }
                Ok((0..count as u32).map(|it| make(self, vec![("count", json!({ "index": it }))], None)).collect())
            }),
            (_, Some(collection)) => self.eval(collection).and_then(entries).map(|entries| {
                let each = entries.into_iter().map(|(key, value)| {
                    let key = values::text(if key.is_number() { &value } else { &key });
                    (key.clone(), make(self, vec![("each", json!({ "key": key, "value": value }))], None))
                });
                each.collect()
            }),
            _ => Ok(make(self, Vec::new(), None)),
        };
        all.unwrap_or_else(|stop| {
            let what = stop.what();
            make(self, Vec::new(), Some(what.clone()));
            unknown::value(&what)
        })
    }
}

pub(super) fn line(document: &Document, item: &impl Span) -> usize {
    document.line_of(item.span().map_or(0, |span| span.start))
}
