// Draws the causes of a session's cost.

byId("cause-rows")?.append(
  ...causeRows(costs.slices, scaleOf(totalOf(costs.slices)), (row) => plainName(row.name, row.times)),
);
