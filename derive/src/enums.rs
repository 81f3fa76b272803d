//! Views of enums, in each of serde's taggings.

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Field, Style, Variant};
use serde_derive_internals::attr::TagType;

use crate::item::Item;
use crate::{structs, types};

pub fn expand(item: &Item<'_>, variants: &[Variant<'_>]) -> syn::Result<TokenStream> {
    let variants: Vec<&Variant<'_>> = variants
        .iter()
        .filter(|variant| !variant.attrs.skip_deserializing())
        .collect();
    if variants
        .iter()
        .any(|variant| variant.attrs.deserialize_with().is_some())
    {
        return Ok(item.whole());
    }
    let name = item.view_name(None);
    let tagging = item.container.attrs.tag();
    let (mut declarations, mut views, mut by_tag, mut by_value) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut tags, mut payloads, mut other) = (Vec::new(), Vec::new(), None);
    for variant in &variants {
        let ident = &variant.ident;
        let (declared, built) = payload(item, variant, &mut views)?;
        let doc = format!("`{}::{ident}`.", item.container.ident);
        declarations.push(quote!(#[doc = #doc] #ident #declared));
        payloads.extend(Some(declared).filter(|declared| !declared.is_empty()));
        let built = quote!(::core::option::Option::Some(#name::#ident #built));
        let names = variant.attrs.aliases();
        if variant.attrs.untagged() || matches!(tagging, TagType::None) {
            by_value
                .push(quote!(::core::option::Option::Some(Self::#ident { .. }) => return #built,));
        } else {
            tags.extend(names);
            by_tag.push(quote!(#(#names)|* => #built,));
            other = other.or(variant.attrs.other().then_some(built));
        }
    }

    let tag_and_content = match tagging {
        TagType::External => quote!(::jsondrip::__private::external_tag(node, Self::claims)?),
        TagType::Internal { tag } => {
            quote!((::jsondrip::__private::inner_tag(node, #tag)?, ::core::option::Option::Some(node)))
        }
        TagType::Adjacent { tag, content } => {
            quote!((::jsondrip::__private::inner_tag(node, #tag)?, node.get(#content)))
        }
        TagType::None => quote!(
            ::core::option::Option::<(&str, ::core::option::Option<::jsondrip::Node<'_>>)>::None?
        ),
    };
    let claimed = match tagging {
        TagType::External => quote!(#(|| key == #tags)*),
        TagType::Adjacent { tag, content } => quote!(|| key == #tag || key == #content),
        // As in serde, a flattened map beside these sees their keys too.
        TagType::Internal { .. } | TagType::None => quote!(),
    };
    // With no tag to go by, only the whole value shows which variant serde picks.
    let untagged = (!by_value.is_empty()).then(|| {
        quote! {
            let content = ::core::option::Option::Some(node);
            node.is_done().then_some(())?;
            match ::jsondrip::__private::whole::<Self>(node) { #(#by_value)* _ => {} }
        }
    });
    let other = other.unwrap_or(quote!(::core::option::Option::None));

    let borrows = variants.iter().any(|variant| {
        read_fields(variant).next().is_some() || matches!(variant.style, Style::Struct)
    });
    let generics = if borrows {
        item.view_generics()
    } else {
        syn::Generics::default()
    };
    let (_, parameters, bounds) = generics.split_for_impl();
    let derives = if borrows {
        quote!()
    } else {
        quote!(#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)])
    };
    let traits = borrows
        .then(|| [debug(item, &variants), copy(item, &payloads)])
        .into_iter()
        .flatten();
    // Every parameter must be used, also one that only skipped or whole fields have.
    let is_whole = |field: &Field<'_>| field.attrs.deserialize_with().is_some();
    let uses_lifetime = variants.iter().any(|variant| {
        matches!(variant.style, Style::Struct) || !read_fields(variant).all(is_whole)
    });
    let ty = item.ty();
    let unused = (borrows && !(uses_lifetime && item.generics.params.is_empty()))
        .then(|| quote!(#[doc(hidden)] __Never(::core::convert::Infallible, ::core::marker::PhantomData<fn(&'view ()) -> #ty>)));
    let (visibility, doc) = (
        &item.container.original.vis,
        format!(
            "A partial `{}`, once its variant is known.",
            item.container.ident
        ),
    );
    let implementation = item.implement(
        quote! {
            type View<'view> = #name #parameters;
            ::jsondrip::__root_is_field!();

            #[allow(unused_variables, clippy::all)]
            fn view(node: ::jsondrip::Node<'_>) -> ::core::option::Option<Self::View<'_>> {
                #untagged
                let (tag, content) = #tag_and_content;
                match tag { #(#by_tag)* _ => #other }
            }

            #[allow(unused_variables)]
            fn claims(key: &str) -> bool {
                false #claimed
            }
        },
        untagged.is_some(),
    );
    Ok(quote! {
        #[doc = #doc]
        #[allow(dead_code, non_camel_case_types, clippy::all)]
        #derives
        #visibility enum #name #generics #bounds { #(#declarations,)* #unused }

        #(#traits)*
        #(#views)*
        #implementation
    })
}

fn read_fields<'v>(variant: &'v Variant<'_>) -> impl Iterator<Item = &'v Field<'v>> {
    variant
        .fields
        .iter()
        .filter(|field| !field.attrs.skip_deserializing())
}

/// The payload of a variant's view as declared, and as built from `content`.
fn payload(
    item: &Item<'_>,
    variant: &Variant<'_>,
    views: &mut Vec<TokenStream>,
) -> syn::Result<(TokenStream, TokenStream)> {
    if matches!(variant.style, Style::Struct) {
        views.push(structs::view(item, Some(&variant.ident), &variant.fields)?);
        let (name, generics) = (item.view_name(Some(&variant.ident)), item.view_generics());
        let (_, parameters, _) = generics.split_for_impl();
        return Ok((quote!((#name #parameters)), quote!((#name::__of(content)))));
    }
    let (mut declared, mut built) = (Vec::new(), Vec::new());
    for (position, field) in read_fields(variant).enumerate() {
        let child = match variant.style {
            Style::Newtype => quote!(content),
            _ => quote!(content.and_then(|list| list.at(#position))),
        };
        if types::is_boxed(field.ty) && field.attrs.deserialize_with().is_none() {
            let reader = item.reader(field)?;
            declared.push(quote!(::jsondrip::Lazy<'view, #reader>));
            built.push(quote!(::jsondrip::Lazy::new(#child)));
        } else {
            let (view, value) = structs::read(
                item,
                field,
                &quote!(::core::option::Option::Some(node)),
                &child,
            )?;
            declared.push(quote!(::jsondrip::Field<#view>));
            built.push(value);
        }
    }
    Ok(if declared.is_empty() {
        (quote!(), quote!())
    } else {
        (quote!((#(#declared),*)), quote!((#(#built),*)))
    })
}

/// Names the variant alone, since a payload of any type need not be `Debug`.
fn debug(item: &Item<'_>, variants: &[&Variant<'_>]) -> TokenStream {
    let (name, generics) = (item.view_name(None), item.view_generics());
    let (declared, parameters, bounds) = generics.split_for_impl();
    let idents = variants.iter().map(|variant| &variant.ident);
    quote! {
        impl #declared ::core::fmt::Debug for #name #parameters #bounds {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                #[allow(unreachable_patterns)]
                f.write_str(match self { #(Self::#idents { .. } => ::core::stringify!(#idents),)* _ => "" })
            }
        }
    }
}

/// The view is `Copy` unless a payload holds a whole value that is not.
fn copy(item: &Item<'_>, payloads: &[TokenStream]) -> TokenStream {
    let (name, mut generics) = (item.view_name(None), item.view_generics());
    // Without the `for`, a bound that does not hold would be an error.
    let holds = payloads.iter().map(|payload| -> syn::WherePredicate {
        syn::parse_quote!(for<'any> #payload: ::core::marker::Copy)
    });
    generics.make_where_clause().predicates.extend(holds);
    let (declared, parameters, bounds) = generics.split_for_impl();
    quote! {
        impl #declared ::core::marker::Copy for #name #parameters #bounds {}

        impl #declared ::core::clone::Clone for #name #parameters #bounds {
            fn clone(&self) -> Self {
                *self
            }
        }
    }
}
