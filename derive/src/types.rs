//! Choosing, for a field's type, the type whose `Streamable` reads it.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, Ident, PathArguments, Type, parse_quote};

use crate::item::Item;

const POINTERS: &[&str] = &["Box", "Rc", "Arc"];
const HOLD_ONE: &[&str] = &[
    "Option",
    "Vec",
    "VecDeque",
    "LinkedList",
    "HashSet",
    "BTreeSet",
    "Box",
    "Rc",
    "Arc",
];
const MAPS: &[&str] = &["HashMap", "BTreeMap"];

/// `ty`, with each type inside its standard containers wrapped in a `Leaf`, so that a `Vec<Uuid>`
/// streams item by item although `Uuid` has no view.
pub fn reader(ty: &Type, item: &Item<'_>) -> Type {
    let mut ty = without_self(ty, item);
    wrap_leaves(&mut ty, item);
    ty
}

/// `Self` would mean the view inside the view's own code.
pub fn without_self(ty: &Type, item: &Item<'_>) -> Type {
    fn replace(tokens: TokenStream, with: &TokenStream) -> TokenStream {
        let replace_one = |token| match token {
            TokenTree::Ident(ident) if ident == "Self" => with.clone(),
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), replace(group.stream(), with)).into_token_stream()
            }
            other => other.into(),
        };
        tokens.into_iter().map(replace_one).collect()
    }
    let tokens = replace(ty.to_token_stream(), &item.ty());
    parse_quote!(#tokens)
}

fn wrap_leaves(ty: &mut Type, item: &Item<'_>) {
    match ty {
        Type::Group(inner) => return wrap_leaves(&mut inner.elem, item),
        Type::Paren(inner) => return wrap_leaves(&mut inner.elem, item),
        Type::Array(inner) => return wrap_leaves(&mut inner.elem, item),
        Type::Slice(inner) => return wrap_leaves(&mut inner.elem, item),
        Type::Tuple(tuple) => {
            return tuple
                .elems
                .iter_mut()
                .for_each(|element| wrap_leaves(element, item));
        }
        _ => {}
    }
    if let Some(inner) = argument(ty, HOLD_ONE, 0) {
        return wrap_leaves(inner, item);
    }
    if let Some(inner) = argument(ty, MAPS, 1) {
        return wrap_leaves(inner, item);
    }
    // A constant cannot depend on a parameter, so a generic type must have a view of its own.
    let generics = &item.generics;
    let mut parameters = generics
        .type_params()
        .map(|one| &one.ident)
        .chain(generics.const_params().map(|one| &one.ident));
    if !parameters.any(|parameter| mentions(ty, parameter)) {
        let probe = quote!({
            #[allow(unused_imports)]
            use ::jsondrip::__private::NotStreamable as _;
            ::jsondrip::__private::Probe::<#ty>::IS_STREAMABLE
        });
        *ty = parse_quote!(::jsondrip::__private::Leaf<#ty, #probe>);
    }
}

/// The type argument at `index`, if `ty` has one of these names.
pub fn argument<'t>(ty: &'t mut Type, names: &[&str], index: usize) -> Option<&'t mut Type> {
    let Type::Path(path) = ty else { return None };
    let last = path
        .path
        .segments
        .last_mut()
        .filter(|last| names.iter().any(|name| last.ident == name))?;
    let PathArguments::AngleBracketed(arguments) = &mut last.arguments else {
        return None;
    };
    match arguments.args.iter_mut().nth(index)? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

pub fn mentions(ty: &Type, name: &Ident) -> bool {
    has_ident(ty.to_token_stream(), &|ident| ident == name)
}

/// Whether `ty` has a pointer in it, through which a type can hold itself.
pub fn is_boxed(ty: &Type) -> bool {
    has_ident(ty.to_token_stream(), &|ident| {
        POINTERS.iter().any(|name| ident == name)
    })
}

fn has_ident(tokens: TokenStream, is_wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => is_wanted(&ident),
        TokenTree::Group(group) => has_ident(group.stream(), is_wanted),
        _ => false,
    })
}
