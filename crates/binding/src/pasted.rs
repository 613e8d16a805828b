//! Lets an object be pasted as Consul printed it, while any other unknown key is still refused at its place.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{AuthMethod, BindingRule, Link, Policy, Role};

/// What Consul adds to an object that it stores.
pub(crate) const BOOKKEEPING: [&str; 5] = ["ID", "Hash", "CreateIndex", "ModifyIndex", "TokenNameFormat"];

pub(crate) fn allow_bookkeeping(schema: &mut schemars::Schema) {
    schema
        .insert("patternProperties".to_owned(), serde_json::json!({ format!("^({})$", BOOKKEEPING.join("|")): true }));
}

/// Go prints an empty list as `null`.
pub(crate) fn list_or_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

struct WithoutBookkeeping<A>(A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for WithoutBookkeeping<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.0.next_key::<String>()? {
            if !BOOKKEEPING.contains(&key.as_str()) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            self.0.next_value::<IgnoredAny>()?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}

struct Pasted<T>(PhantomData<T>);

/// With `remote = "Self"`, serde derives plain functions, which these wrap.
macro_rules! pasted {
    ($($object:ident),*) => {$(
        impl<'de> Visitor<'de> for Pasted<$object> {
            type Value = $object;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map with Consul's field names")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<$object, A::Error> {
                $object::deserialize(MapAccessDeserializer::new(WithoutBookkeeping(map)))
            }
        }

        impl<'de> Deserialize<'de> for $object {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_map(Pasted::<Self>(PhantomData))
            }
        }

        impl Serialize for $object {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                $object::serialize(self, to)
            }
        }
    )*};
}

pasted!(AuthMethod, BindingRule, Link, Policy, Role);
