//! The derive macro of [jsondrip](https://docs.rs/jsondrip), which re-exports it.

mod enums;
mod item;
mod structs;
mod types;

use proc_macro2::{Span, TokenStream};
use serde_derive_internals::ast::{Container, Data, Style};
use serde_derive_internals::{Ctxt, Derive};
use syn::{DeriveInput, Error, Ident};

use crate::item::Item;

/// Gives a type a view of its partial values, read by serde's own attributes.
///
/// `#[streamable(atomic)]` on a field or on the type makes it appear only when whole.
#[proc_macro_derive(Streamable, attributes(streamable, serde))]
pub fn derive_streamable(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input)
        .and_then(|input| expand(&input))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    if let syn::Data::Union(union) = &input.data {
        return Err(Error::new_spanned(
            union.union_token,
            "Streamable cannot be derived for a union",
        ));
    }
    if let Some(lifetime) = input.generics.lifetimes().next() {
        let message = "Streamable needs a type that owns its data; the view is what borrows";
        return Err(Error::new_spanned(lifetime, message));
    }
    let errors = Ctxt::new();
    let container = Container::from_ast(
        &errors,
        input,
        Derive::Deserialize,
        &Ident::new("__private", Span::call_site()),
    );
    errors.check()?;
    let container = container
        .ok_or_else(|| Error::new_spanned(&input.ident, "serde cannot deserialize this type"))?;

    let item = Item::new(&container)?;
    let is_converted =
        container.attrs.type_from().is_some() || container.attrs.type_try_from().is_some();
    match &container.data {
        _ if is_converted || item::is_atomic(&input.attrs)? => Ok(item.whole()),
        Data::Struct(Style::Unit, _) => Ok(item.whole()),
        Data::Struct(style, fields)
            if container.attrs.transparent() || matches!(style, Style::Newtype) =>
        {
            structs::newtype(&item, fields)
        }
        Data::Struct(_, fields) => structs::expand(&item, fields),
        Data::Enum(variants) => enums::expand(&item, variants),
    }
}
