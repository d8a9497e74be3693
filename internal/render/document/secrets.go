package document

// EachSecret visits the Secrets in a tree, also those that other objects carry, as policies and templates do. Each comes
// with what another version of the tree has in its place, which may be nil.
func EachSecret(tree, other any, visit func(secret, other Fields)) {
	switch tree := tree.(type) {
	case []any:
		others, _ := other.([]any)
		for i, item := range tree {
			var otherItem any
			if i < len(others) {
				otherItem = others[i]
			}
			EachSecret(item, otherItem, visit)
		}
	case Fields:
		others, _ := other.(Fields)
		if tree["apiVersion"] == "v1" && tree["kind"] == "Secret" {
			visit(tree, others)
			return
		}
		for name, child := range tree {
			EachSecret(child, others[name], visit)
		}
	}
}
