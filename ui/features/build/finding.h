#pragma once

#include "ui/kit/search_popup.h"

namespace tensorloom::ui {

class Document;

inline constexpr const char* kSearchHint =
    "Also  type:Conv   tag:head   attr:strides=2,2   shape:batch,?,768   name:layer*";

// The best of the ops and tensors that meet a query, each of which goes there; after the first, one that selects all.
std::vector<Match> findInGraph(Document& document, const QString& query);

} // namespace tensorloom::ui
