//! Views of structs, and of the variants that look like them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::Field;
use serde_derive_internals::attr::Default as Fallback;
use syn::{Ident, Member};

use crate::item::Item;
use crate::types;

pub fn newtype(item: &Item<'_>, fields: &[Field<'_>]) -> syn::Result<TokenStream> {
    let inner = fields
        .iter()
        .find(|field| field.attrs.transparent())
        .unwrap_or(&fields[0]);
    if inner.attrs.deserialize_with().is_some() {
        return Ok(item.whole());
    }
    let reader = item.reader(inner)?;
    Ok(item.implement(quote!(::jsondrip::__forward_streamable!(#reader);), false))
}

pub fn expand(item: &Item<'_>, fields: &[Field<'_>]) -> syn::Result<TokenStream> {
    let (name, generics) = (item.view_name(None), item.view_generics());
    let (_, parameters, _) = generics.split_for_impl();
    let view = view(item, None, fields)?;
    let implementation = item.implement(
        quote! {
            type View<'view> = #name #parameters;
            type Root<'view> = #name #parameters;

            #[inline]
            fn view(node: ::jsondrip::Node<'_>) -> ::core::option::Option<Self::View<'_>> {
                let view = Self::root(::core::option::Option::Some(node));
                view.node.map(|_| view)
            }

            #[inline]
            fn root(node: ::core::option::Option<::jsondrip::Node<'_>>) -> Self::Root<'_> {
                #name::__of(node)
            }

            fn claims(key: &str) -> bool {
                Self::View::<'static>::__claims(key)
            }
        },
        false,
    );
    Ok(quote!(#view #implementation))
}

/// A view type with one method for each field.
pub fn view(
    item: &Item<'_>,
    variant: Option<&Ident>,
    fields: &[Field<'_>],
) -> syn::Result<TokenStream> {
    let (name, generics, ty) = (item.view_name(variant), item.view_generics(), item.ty());
    let (declared, parameters, bounds) = generics.split_for_impl();
    let visibility = &item.container.original.vis;
    let is_tuple = fields
        .first()
        .is_some_and(|field| matches!(field.member, Member::Unnamed(_)));
    let kind = if is_tuple {
        quote!(Array)
    } else {
        quote!(Object)
    };
    let doc = format!(
        "A partial `{}{}`.",
        item.container.ident,
        variant.map(|name| format!("::{name}")).unwrap_or_default()
    );

    let (mut methods, mut claims) = (Vec::new(), Vec::new());
    if let (None, serde_derive_internals::attr::TagType::Internal { tag }) =
        (variant, item.container.attrs.tag())
    {
        claims.push(quote!(key == #tag));
    }
    for (position, field) in fields
        .iter()
        .filter(|field| !field.attrs.skip_deserializing())
        .enumerate()
    {
        let (reader, names) = (item.reader(field)?, field.attrs.aliases());
        claims.push(match field.attrs.flatten() {
            true => quote!(<#reader as ::jsondrip::Streamable>::claims(key)),
            false => quote!(::core::matches!(key, #(#names)|*)),
        });
        methods.push(method(item, variant.is_some(), field, position)?);
    }
    Ok(quote! {
        #[doc = #doc]
        #visibility struct #name #generics #bounds {
            node: ::core::option::Option<::jsondrip::Node<'view>>,
            of: ::core::marker::PhantomData<fn() -> #ty>,
        }

        #[allow(dead_code, non_snake_case, clippy::all)]
        impl #declared #name #parameters #bounds {
            #[inline]
            fn __of(node: ::core::option::Option<::jsondrip::Node<'view>>) -> Self {
                Self { node: ::jsondrip::__private::of_kind(node, ::jsondrip::Kind::#kind), of: ::core::marker::PhantomData }
            }

            fn __claims(key: &str) -> bool {
                let _ = key;
                false #(|| #claims)*
            }

            #(#methods)*
        }

        impl #declared ::core::clone::Clone for #name #parameters #bounds {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl #declared ::core::marker::Copy for #name #parameters #bounds {}

        impl #declared ::core::fmt::Debug for #name #parameters #bounds {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::jsondrip::__private::debug(self.node, f)
            }
        }
    })
}

/// The view type of a field whose value is in `child`, and the expression that reads it.
pub fn read(
    item: &Item<'_>,
    field: &Field<'_>,
    container: &TokenStream,
    child: &TokenStream,
) -> syn::Result<(TokenStream, TokenStream)> {
    let (ty, reader) = (types::without_self(field.ty, item), item.reader(field)?);
    Ok(match field.attrs.deserialize_with() {
        Some(function) => (
            quote!(#ty),
            quote!(::jsondrip::__private::field_with(#child, |node| #function(node))),
        ),
        None => (
            quote!(<#reader as ::jsondrip::Streamable>::View<'view>),
            quote!(::jsondrip::__private::child::<#reader>(#container, #child)),
        ),
    })
}

fn method(
    item: &Item<'_>,
    in_variant: bool,
    field: &Field<'_>,
    position: usize,
) -> syn::Result<TokenStream> {
    let names = field.attrs.aliases();
    let (name, child) = match &field.member {
        Member::Named(name) => (
            name.clone(),
            quote!(::jsondrip::__private::member(self.node, &[#(#names),*], #position as u32)),
        ),
        Member::Unnamed(index) => (
            format_ident!("_{}", index.index),
            quote!(self.node.and_then(|list| list.at(#position))),
        ),
    };
    let mut ty = types::without_self(field.ty, item);
    let (mut view, mut value) = read(item, field, &quote!(self.node), &quote!(child))?;
    let mut body = quote!(let child = #child;);

    if field.attrs.flatten() {
        let reader = item.reader(field)?;
        body = TokenStream::new();
        value = match (
            types::argument(&mut ty, &["Option"], 0),
            types::argument(&mut reader.clone(), &["Option"], 0),
        ) {
            _ if field.attrs.deserialize_with().is_some() => {
                read(item, field, &quote!(), &quote!(self.node))?.1
            }
            (Some(inner), Some(reader)) => {
                quote!(::jsondrip::__private::flattened_option::<#reader, #inner>(self.node, Self::__claims))
            }
            _ => quote!(::jsondrip::__private::flattened::<#reader>(self.node, Self::__claims)),
        };
    } else if let Some(default) = default_value(item, in_variant, field) {
        view = quote!(::jsondrip::OrDefault<#view, #ty>);
        value = quote!(::jsondrip::__private::or_default(self.node, child, #value, || #default));
    }
    // A private field's method is private too, so that its type may be.
    let visibility = if in_variant {
        &item.container.original.vis
    } else {
        &field.original.vis
    };
    let doc = format!("The field `{name}`, so far.");
    Ok(quote! {
        #[doc = #doc]
        #[inline]
        #visibility fn #name(self) -> ::jsondrip::Field<#view> {
            #body
            #value
        }
    })
}

/// What serde gives a field that is left out, unless that is just `None`.
fn default_value(item: &Item<'_>, in_variant: bool, field: &Field<'_>) -> Option<TokenStream> {
    let (owner, member) = (item.ty(), &field.member);
    let is_option = types::argument(&mut field.ty.clone(), &["Option"], 0).is_some()
        && field.attrs.deserialize_with().is_none();
    match (field.attrs.default(), item.container.attrs.default()) {
        (Fallback::Default, _) if is_option => None,
        (Fallback::Default, _) => Some(quote!(::core::default::Default::default())),
        (Fallback::Path(function), _) => Some(quote!(#function())),
        (Fallback::None, _) if in_variant => None,
        (Fallback::None, Fallback::Default) => {
            Some(quote!(<#owner as ::core::default::Default>::default().#member))
        }
        (Fallback::None, Fallback::Path(function)) => Some(quote!(#function().#member)),
        (Fallback::None, Fallback::None) => None,
    }
}
