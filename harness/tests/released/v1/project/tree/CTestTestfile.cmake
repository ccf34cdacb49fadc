# The mock in ../bin lists the tests of this tree.
