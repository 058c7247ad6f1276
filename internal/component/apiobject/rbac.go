package apiobject

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServiceAccount returns an account in kube-system, and the subject that stands for it.
func ServiceAccount(name string) (Object, rbacv1.Subject) {
	return New("v1", "ServiceAccount", &corev1.ServiceAccount{ObjectMeta: InSystem(name)}),
		rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: metav1.NamespaceSystem}
}

const rbacVersion = rbacv1.GroupName + "/v1"

// Group is the subject for a group.
func Group(name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name}
}

// User is the subject for a user.
func User(name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}
}

// ClusterRole is a role for the whole cluster.
func ClusterRole(name string, rules ...rbacv1.PolicyRule) Object {
	return New(rbacVersion, "ClusterRole", &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules})
}

// ClusterRoleBinding gives the subjects a ClusterRole.
func ClusterRoleBinding(name, role string, subjects ...rbacv1.Subject) Object {
	return New(rbacVersion, "ClusterRoleBinding", &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Subjects: subjects,
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	})
}

// BoundRole is a Role with one rule, and the binding of the same name that gives it to the subjects.
func BoundRole(meta metav1.ObjectMeta, rule rbacv1.PolicyRule, subjects ...rbacv1.Subject) []Object {
	return []Object{
		New(rbacVersion, "Role", &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}),
		New(rbacVersion, "RoleBinding", &rbacv1.RoleBinding{
			ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		}),
	}
}

// Readable is a ConfigMap with the Role, and its binding, that let the subjects read it.
func Readable(configMap Object, role string, subjects ...rbacv1.Subject) []Object {
	read := rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{configMap.Ref.Name}, Verbs: []string{"get"},
	}
	return append([]Object{configMap}, BoundRole(metav1.ObjectMeta{Name: role, Namespace: configMap.Ref.Namespace}, read, subjects...)...)
}
