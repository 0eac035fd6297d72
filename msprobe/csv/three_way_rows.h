// The layout of api_precision_compare_result_* and api_precision_compare_details_*.
#pragma once

#include <string>

#include "msprobe/csv/csv_file.h"
#include "msprobe/csv/details.h"
#include "msprobe/csv/three_way.h"

namespace opjudge::msprobe {

extern const FilePair::Layout kThreeWayLayout;

// Why the row did not pass.
std::string Explain(const RowVerdict& verdict);

void WriteThreeWayRow(const DetailsRow& device, const DetailsRow* peer, const RowVerdict& verdict,
                      CsvFile& file);

}  // namespace opjudge::msprobe
