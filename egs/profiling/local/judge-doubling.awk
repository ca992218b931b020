# Prints what doubling an op did. The input has each op's critical seconds, seconds and name.
# Variables: op, its critical and all its seconds in the plain run, and the wall times before, after.
$3 == op {
  ratio = (after - before) / critical
  # Doubling moves the path to an op's other calls too, so the share predicts only a small change.
  if (critical < 0.9 * seconds) verdict = "partly hidden"
  else verdict = ratio >= 0.8 && ratio <= 1.2 ? "agrees" : "DIFFERS"
  printf "%-44s %5.1f%% %7.1f%% %7.0f%% %8.1f%%  %s\n", op, 100 * seconds / before,
    100 * critical / before, 100 * ($2 / seconds - 1), 100 * (after / before - 1), verdict
}
